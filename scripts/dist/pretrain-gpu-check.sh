#!/usr/bin/env bash
# A package's `make gpu-check`. It is installed as bin/pretrain-gpu-check.
set -euo pipefail

if [[ $# -gt 1 || ${1:-} == -* ]]; then
    cat <<'TEXT'
Usage: pretrain-gpu-check [REPORT]

Tests and benchmarks this machine's GPU within ten minutes, and writes REPORT (default gpu-check.txt).
Exits with 0 if no stage failed.

  PYTHON=PROGRAM    A Python with torch and transformers, to benchmark them too. The default is python3.
  LIMIT_SECONDS=N   The time that all stages share.
TEXT
    [[ $# -eq 1 && $1 =~ ^(-h|--help)$ ]] && exit 0 || exit 2
fi

prefix=$(dirname "$(dirname "$(realpath "$0")")")
private=$prefix/libexec/pretrain
export PRETRAIN=$prefix/bin/pretrain PYTHON=${PYTHON:-python3} PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
exec "$private/scripts/gpu-check/run.sh" "${1:-gpu-check.txt}" "$private"/tests/{ops,model}/test_gpu
