#!/bin/sh
# Prints the architectures to compile for: those of this machine's GPUs, or else all that are supported. A card newer
# than the toolkit gets the toolkit's newest, whose PTX the driver compiles.
# Usage: cuda-targets.sh NVCC [--all]. With --all, this machine's GPUs make no difference.
set -eu

known=$("$1" --list-gpu-arch | sed -n 's/^compute_\([0-9]*\)$/\1/p' | sort -n)
found=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d '. ' |
    awk '/^[0-9]+$/ && $1 >= 75')
[ "${2:-}" != --all ] || found=
for wanted in ${found:-75 80 86 89 90 100 120}; do
    echo "$known" | awk -v wanted="$wanted" '$1 <= wanted + 0 { best = $1 } END { print best }'
done | sort -nu | xargs
