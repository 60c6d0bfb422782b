#!/usr/bin/env bash
# Runs an nvcc command, and fails if ptxas spills registers or serialises wgmma.
set -uo pipefail

if ! said=$("$@" -Xptxas -v 2>&1); then
    printf '%s\n' "$said" >&2
    exit 1
fi
! grep -B 1 -E '\(C75[0-9]+\)|Performance Loss| [1-9][0-9]* bytes spill' <<<"$said" >&2
