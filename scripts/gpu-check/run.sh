#!/usr/bin/env bash
# Tests and benchmarks this machine's GPU, and writes one report. Usage: run.sh REPORT TEST_PROGRAM...
# `make gpu-check` or pretrain-gpu-check sets PRETRAIN, PYTHON and SIZE. A stage that fails does not stop the rest. All stages share one time
# limit, and the optional and slow ones come last. Exits with 1 if any stage failed.
set -uo pipefail
export LC_ALL=C HF_HUB_OFFLINE=1

here=$(dirname "$0")
report=$1
shift
test_programs=("$@")
if ! : >>"$report"; then
    echo "The report cannot be written. Run this in a folder of your own, or name another REPORT." >&2
    exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PRETRAIN_CACHE=$work/cache # so that each benchmark times its kernels now

readonly SKIPPED=77 TIMED_OUT=124
# What compute-sanitizer says in a sandbox, on a virtual GPU, under WSL, or with a driver or an installation that it
# cannot use.
readonly SANITIZER_REFUSALS='Device not supported|Failed to initialize|before first instrumented|Unable to find injection'
# Each benchmark is "preset seq_len".
benchmarks=("bert_base 128" "bert_base 512" "bert_large 512")
# The first is also run on packed text and in fp8 and fp16 accumulation, and is compared with PyTorch early.
long_benchmark="bert_base 512" modern_benchmark="modern_base 1024"
step_tokens=65536 timed_steps=5 heat_seconds=10 vocab_size=30522 patience=1
if [ "${SIZE:-}" = tiny ]; then
    benchmarks=("bert_tiny 64")
    long_benchmark="bert_tiny 64" modern_benchmark="modern_tiny 64"
    step_tokens=128 timed_steps=2 heat_seconds=0.1 vocab_size=512 patience=5 # a simulator is slow
fi
readonly LIMIT_SECONDS=${LIMIT_SECONDS:-$((540 * patience))}
# Head size 64, dropout, packed rows, a ragged last tile and a short last micro-batch.
small_run=(--hidden_size 128 --num_attention_heads 2 --intermediate_size 256 --seq_len 136
    --batch_size 3 --micro_batch 2 --steps 4 --warmup_steps 1 --learning_rate 1e-3 --log_every 1 --vocab_size 512
    --data "$here/../../data/sample/valid.txt")

# Runs a command for at most $1 seconds, and never past the common limit.
within() {
    local seconds=$((LIMIT_SECONDS - SECONDS < patience * $1 ? LIMIT_SECONDS - SECONDS : patience * $1))
    shift
    [ "$seconds" -gt 0 ] || return "$TIMED_OUT"
    timeout --foreground --kill-after 3 "$seconds" "$@" </dev/null
}

# The same, but shows the command's messages only if it fails.
quietly() {
    within "$@" 2>"$work/messages" && return
    local status=$?
    tail -n 15 "$work/messages" >&2
    return "$status"
}

describe_machine() {
    date -u '+%Y-%m-%d %H:%M UTC'
    uname -srm
    if command -v nvidia-smi >/dev/null; then
        within 20 nvidia-smi --format=csv \
            --query-gpu=name,driver_version,memory.total,memory.used,utilization.gpu,power.limit,clocks.max.sm
    fi
    within 60 "$PRETRAIN" doctor
}

run_tests() {
    # The runner writes beside each program, and an installed one may lie in a read-only folder.
    local program link links=()
    for program in "${test_programs[@]}"; do
        link=$work/tests/${program##*tests/}
        mkdir -p "$(dirname "$link")" && ln -s "$(realpath "$program")" "$link" && links+=("$link")
    done
    # A program that hangs would outlive tests/run.sh, so it has a limit of its own.
    TEST_TIME_LIMIT_S=$((LIMIT_SECONDS < patience * 140 ? LIMIT_SECONDS : patience * 140)) within 155 "$here/../../tests/run.sh" "${links[@]}" | tee "$work/counts" | tail -n 60
    local status=$?
    ! grep -q '^0 passed' "$work/counts" && return "$status"
}

compare_with_cpu() {
    local run=(--config "$1.cfg" "${small_run[@]}") reference=$work/$1-cpu tolerance=$2 out
    out=$(mktemp -d -p "$work")
    shift 2
    quietly 60 "$PRETRAIN" "${run[@]}" --device cpu --precision fp32 --out "$reference" >/dev/null &&
        quietly 60 "$PRETRAIN" "${run[@]}" --device gpu --out "$out" "$@" >/dev/null &&
        awk -v tolerance="$tolerance" -f "$here/compare-metrics.awk" {"$reference","$out"}/metrics.jsonl
}

# Runs the rest of its arguments, unless the card is too old for fp8.
with_fp8() {
    within 20 "$PRETRAIN" --config bert_tiny.cfg --device gpu --precision fp8 --out "$work/fp8" --dry-run &>"$work/messages"
    grep 'fp8 needs' "$work/messages" && return "$SKIPPED"
    "$@"
}

has_two_gpus() {
    [ "$(within 20 "$PRETRAIN" doctor --list | wc -l)" -ge 2 ] && return
    echo "This needs two GPUs."
    return "$SKIPPED"
}

compare_two_gpus() {
    has_two_gpus && compare_with_cpu bert_tiny 1e-3 --precision fp32 --kernels baseline --gpus 2 --rank_timeout $((30 * patience)) &&
        grep 'ranks' "$work/messages" && grep -q 'ranks hold the same weights' "$work/messages"
}

benchmark_all_gpus() {
    local preset=$1 seq_len=$2
    has_two_gpus || return
    within 60 "$PRETRAIN" bench --config "$preset.cfg" --gpus all --seq_len "$seq_len" --vocab_size "$vocab_size" \
        --batch_size $((step_tokens * $("$PRETRAIN" doctor --list | wc -l) / seq_len)) --optimizer adamw \
        --steps "$timed_steps" --heat "$heat_seconds" --rank_timeout $((30 * patience))
}

sanitize() {
    if ! command -v compute-sanitizer >/dev/null; then
        echo "compute-sanitizer is not installed."
        return "$SKIPPED"
    fi
    within 60 compute-sanitizer --error-exitcode 1 --report-api-errors no --print-limit 5 "$@" \
        "$PRETRAIN" bench --config bert_tiny.cfg "${small_run[@]}" --device gpu --kernels specialized --steps 1 2>&1 |
        sed -n '/^=====\|^pretrain/p' | tee "$work/sanitizer" | tail -n 40
    local status=$?
    if [ "$status" != 0 ] && grep -qE "$SANITIZER_REFUSALS" "$work/sanitizer"; then
        echo "compute-sanitizer cannot watch this device, which says nothing of the kernels."
        return "$SKIPPED"
    fi
    return "$status"
}

# A kernel that fails its trial does no harm to a run, but it fails this check.
benchmark() {
    local preset=$1 seq_len=$2 out=$work/$1-$2
    shift 2
    within 120 "$PRETRAIN" bench --config "$preset.cfg" --device gpu --seq_len "$seq_len" --vocab_size "$vocab_size" \
        --batch_size $((step_tokens / seq_len)) --optimizer adamw --steps "$timed_steps" --heat "$heat_seconds" "$@" \
        2>&1 | tee "$out" && ! grep -q 'warning:.*left out' "$out"
}

# Leaves the figure that PyTorch is compared with as it is.
benchmark_again() {
    work=$(mktemp -d -p "$work") benchmark "$@"
}

# PyTorch starts from our micro-batch, and halves it until it fits.
benchmark_peer() {
    local preset=$1 seq_len=$2 ours=$work/$1-$2 precision rows result
    shift 2
    if [ -z "$has_peer" ] || ! grep -qs '^speed' "$ours"; then
        echo "This needs our own figure, and torch and transformers in $PYTHON (choose another with PYTHON=)."
        return "$SKIPPED"
    fi
    precision=$(awk '$1 == "device" { last = $NF } END { print last }' "$ours")
    rows=$(sed -n 's/^timing.* micro_batch \([0-9]*\),.*/\1/p' "$ours")
    for (( ; ; rows /= 2)); do
        result=$(quietly 200 "$PYTHON" "$here/../bench/torch_peer.py" --config "$preset.cfg" --device "${PEER_DEVICE:-cuda}" \
            --precision "$precision" --seq_len "$seq_len" --batch_size $((step_tokens / seq_len)) --micro_batch "$rows" \
            --vocab_size "$vocab_size" --steps "$timed_steps" "$@" 2>"$work/peer") && break
        local status=$?
        if [ "$status" = "$TIMED_OUT" ]; then
            echo "No time was left for this."
            return "$SKIPPED"
        elif ! grep -qi 'out of memory' "$work/peer"; then
            cat "$work/peer"
            return "$status"
        elif [ "$rows" -le 1 ]; then
            echo "PyTorch runs out of memory on one row."
            return "$SKIPPED"
        fi
    done
    echo "$result"
    awk -v json="$result" -v rows="$rows" '$1 == "speed" {
        sub(/.*"tokens_per_s": /, "", json); gsub(/,/, "", $2)
        printf "pretrain %d tokens/s, PyTorch %d (%d rows per pass): %.2f times\n", $2, json, rows, $2 / (json + 0) }' "$ours"
}

stage() {
    local name=$1 start=$SECONDS result
    shift
    printf '\n== %s\n' "$name"
    "$@" 2>&1
    case $? in
    0) result=ok ;;
    "$SKIPPED") result=skipped ;;
    "$TIMED_OUT") result='FAILED (out of time)' ;;
    *) result=FAILED ;;
    esac
    printf '%-58s %4d s  %s\n' "$name" $((SECONDS - start)) "$result" >>"$work/summary"
}

stage_stock_peer() {
    stage "$1 at $2 tokens, transformers as it comes" benchmark_peer "$1" "$2" --setup stock
}

run_stages() {
    local each preset seq_len has_peer=
    stage "machine" describe_machine
    stage "tests on the card" run_tests
    stage "GPU against CPU, fp32" compare_with_cpu bert_tiny 1e-3 --precision fp32 --kernels baseline
    stage "GPU against CPU, 16 bits" compare_with_cpu bert_tiny 1e-2 --kernels baseline
    stage "GPU against CPU, specialized kernels" compare_with_cpu bert_tiny 1e-2 --kernels specialized
    stage "GPU against CPU, ModernBERT" compare_with_cpu modern_tiny 1e-2 --kernels specialized
    stage "GPU against CPU, fp16 accumulation" compare_with_cpu bert_tiny 1e-2 --kernels specialized --fp16_accumulation true
    stage "GPU against CPU, fp8" with_fp8 compare_with_cpu bert_tiny 3e-2 --kernels specialized --precision fp8
    stage "two GPUs over NCCL against CPU" compare_two_gpus
    stage "compute-sanitizer, memory" sanitize --tool memcheck
    stage "compute-sanitizer, races" sanitize --tool racecheck --kernel-name kns=attention --kernel-name kns=norm_ \
        --kernel-name kns=gelu_gemm --kernel-name kns=activation_ --kernel-name kns=cross_entropy --kernel-name kns=add_partials
    within 60 "$PYTHON" -c 'import torch, transformers' 2>/dev/null && has_peer=yes
    for each in "${benchmarks[@]}"; do
        read -r preset seq_len <<<"$each"
        stage "$preset at $seq_len tokens" benchmark "$preset" "$seq_len" --profile
        [ "$each" != "$long_benchmark" ] || stage_stock_peer "$preset" "$seq_len"
    done
    read -r preset seq_len <<<"$modern_benchmark"
    stage "$preset at $seq_len tokens" benchmark "$preset" "$seq_len" --profile
    read -r preset seq_len <<<"$long_benchmark"
    stage "$preset at $seq_len tokens, packed text" benchmark_again "$preset" "$seq_len" --data "$here/../../data/sample/train.txt"
    stage "$preset at $seq_len tokens, fp16 accumulation" benchmark_again "$preset" "$seq_len" --fp16_accumulation true
    stage "$preset at $seq_len tokens, fp8" with_fp8 benchmark_again "$preset" "$seq_len" --precision fp8
    read -r preset seq_len <<<"${benchmarks[0]}"
    stage "$preset at $seq_len tokens, all GPUs" benchmark_all_gpus "$preset" "$seq_len"
    stage "fine-tuning beside transformers" within 150 "$here/finetune.sh"
    for each in "${benchmarks[@]}"; do
        read -r preset seq_len <<<"$each"
        [ "$each" = "$long_benchmark" ] || stage_stock_peer "$preset" "$seq_len"
    done
    for each in "${benchmarks[@]}"; do
        read -r preset seq_len <<<"$each"
        stage "$preset at $seq_len tokens, PyTorch tuned and compiled" benchmark_peer "$preset" "$seq_len" --setup tuned --compile
    done
    printf '\n== summary\n'
    cat "$work/summary"
}

run_stages | tee "$report" || exit 1
echo "The report is in $report."
! grep -q FAILED "$work/summary"
