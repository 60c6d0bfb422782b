#!/bin/sh
# Trains the demo model in a new folder, and sets its held-out loss beside that of guessing without context.
# Usage, from the project's root: demo.sh BINARY FOLDER
set -eu

binary=$1
out=$2
# An earlier demo's model is kept.
number=1
while [ -e "$out" ]; do
    number=$((number + 1))
    out=$2-$number
done

"$binary" --config demo.cfg --out "$out"

tokens() {
    "$binary" tokenize --vocab "$out/latest" <"$1" | tr -cs '0-9' '\n' | grep .
}

# The cross-entropy of the held-out tokens under the training text's frequencies, with one added to every count.
baseline=$({ tokens data/sample/train.txt && echo held-out && tokens data/sample/valid.txt; } |
    LC_ALL=C awk -v size="$(wc -l <"$out/latest/vocab.txt")" '
        $1 == "held-out" { scoring = 1; next }
        scoring { sum -= log((count[$1] + 1) / (total + size)); scored++; next }
        { count[$1]++; total++ }
        END { printf "%.2f", sum / scored }')
loss=$(sed -n 's/.*"eval_mlm_loss": *\([0-9.]*\).*/\1/p' "$out/metrics.jsonl" |
    LC_ALL=C awk 'END { if (NR) printf "%.2f", $1 }')

echo
echo "Loss on text that the model has not seen: $loss. Word frequencies alone score $baseline."
if ! LC_ALL=C awk -v loss="$loss" -v baseline="$baseline" 'BEGIN { exit !(loss != "" && loss < baseline - 1) }'; then
    echo "The model should have done much better. Please report this, with the output above." >&2
    exit 1
fi
cat <<EOF
The model is in $out/latest, a folder that Hugging Face transformers loads.

Next:
  $binary eval --model $out/latest --data data/sample/valid.txt
  $binary batches --config demo.cfg --steps 1
  $binary --config bert_tiny.cfg --data YOUR_TEXT.txt
  $binary --help

And this is \`$binary fill --model $out/latest PROMPT\`:

EOF
"$binary" fill --model "$out/latest" "In autumn the miller grinds the wheat into [MASK]." 2>/dev/null
