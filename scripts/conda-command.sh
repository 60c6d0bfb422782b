#!/bin/sh
# Prints the command that installs packages from conda-forge in an environment, new or not, with the user's own conda.
# Usage: conda-command.sh PREFIX PACKAGE...   A name such as gcc_linux gets this machine's architecture.
set -eu

prefix=$1
shift
conda=${CONDA_EXE:-${MAMBA_EXE:-$(command -v conda || command -v mamba || command -v micromamba || echo conda)}}
! command -v "${conda##*/}" >/dev/null || conda=${conda##*/}
verb=create
[ ! -d "$prefix/conda-meta" ] || verb=install
packages=$(printf '%s\n' "$@" | sed "s/_linux/&-$(uname -m | sed s/x86_64/64/)/" | sort -u | xargs)
echo "$conda $verb -y -p $prefix --override-channels -c conda-forge $packages"
