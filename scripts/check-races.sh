#!/bin/sh
# Runs a binary built with ThreadSanitizer through all its threads: preparation, the pool, the loaders, the checkpoint
# writer, the plotter and the watchdog, and a signal. Usage, from the project's root: check-races.sh BINARY
set -eu

binary=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export TSAN_OPTIONS=halt_on_error=1

# Older ThreadSanitizer runtimes cannot start under kernels that randomise more address bits.
set -- "$binary"
if setarch -R true 2>/dev/null; then
    set -- setarch -R "$binary"
fi
set -- "$@" --config demo.cfg --device cpu --threads 3 --hidden_size 24 --intermediate_size 32 --vocab_size 200 --nsp true \
    --batch_size 8 --micro_batch 3 --log_every 1 --eval_every 15 --checkpoint_every 2 --out "$folder/run"

"$@" 2>"$folder/log" &
run=$!
while kill -0 "$run" 2>/dev/null && ! { [ -e "$folder/run/loss.png" ] && grep -q '^evaluation at step 30' "$folder/log"; }; do
    sleep 0.2
done
kill "$run" 2>/dev/null || true
if ! wait "$run" || ! "$@" --time_limit 2s 2>>"$folder/log" ||
    ! "$@" --time_limit 3s --gpus 2 --rank_timeout 10 2>>"$folder/log"; then
    cat "$folder/log" >&2
    exit 1
fi
echo "No data race in $(grep -c '^step' "$folder/log") steps and $(grep -c '^saved' "$folder/log") checkpoints."
