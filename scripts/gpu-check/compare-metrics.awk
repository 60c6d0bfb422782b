# Prints two runs' losses and gradient norms side by side, and fails if they differ by more than `tolerance`, relatively.
# Usage: awk -v tolerance=X -f compare-metrics.awk REFERENCE.jsonl OTHER.jsonl

function field(name,    text) {
    text = $0
    if (!sub(".*\"" name "\": *", "", text) || text !~ /^[0-9]/)
        failed = 1 # absent, null or not a number
    return text + 0
}

function difference(got, wanted,    ratio) {
    ratio = wanted ? (got > wanted ? got - wanted : wanted - got) / wanted : 1
    worst = ratio > worst ? ratio : worst
}

NR == FNR {
    loss[++steps] = field("loss")
    norm[steps] = field("grad_norm")
    next
}

{
    difference(field("loss"), loss[++compared])
    difference(field("grad_norm"), norm[compared])
    printf "step %d: loss %.6f against %.6f, gradient norm %.6f against %.6f\n", field("step"), field("loss"),
        loss[compared], field("grad_norm"), norm[compared]
}

END {
    printf "largest relative difference %.2g (at most %g)\n", worst, tolerance
    exit failed || !compared || compared != steps || worst > tolerance + 0
}
