#!/bin/sh
# Says how to get missing Debian packages from conda-forge. conda's compiler sees none of the system's libraries, so a new
# environment gets them all, with a compiler that every CUDA 12 and 13 accepts and C headers that suit them.
# Usage: conda-advice.sh ENVIRONMENT 'PACKAGE...' PURPOSE...   An empty ENVIRONMENT asks for a new one.
set -eu

here=$(dirname "$0")
environment=$1 packages=$2
shift 2

prefix=$environment wanted=$packages names='' clone='' others=''
if [ -z "$environment" ]; then
    prefix=${HOME:-$PWD}/pretrain-env
    wanted=$(EVERY_HEADER=yes "$here/missing-packages.sh" "$@")
fi
for package in $wanted; do
    name=$("$here/conda-name.sh" "$package")
    names="$names $name"
    if [ "$package" = libstb-dev ]; then
        "$here/fetch-stb.sh" "${FETCHED_HEADERS:-}" 2>/dev/null || [ -d "$prefix/include/stb" ] ||
            clone=" && git clone --depth 1 https://github.com/nothings/stb $prefix/include/stb"
    elif [ -z "$name" ]; then
        others="$others $package"
    fi
done
[ -n "$environment" ] || names="$(echo "$names" | sed 's/ g.._linux//g') gcc_linux=12 gxx_linux=12 sysroot_linux=2.28"
# shellcheck disable=SC2086 # One word a package.
command=$("$here/conda-command.sh" "$prefix" $names)
case $names in
*[a-z]*) printf '\n    %s\n' "$command$clone" ;;
*) printf '\n    %s\n' "${clone# && }" ;;
esac
[ -n "$environment" ] || echo "Then run \`${command%% *} activate $prefix\`, and try again."
command -v "${command%% *}" >/dev/null || echo "Miniforge installs conda without root."
[ -z "$others" ] || echo "These must come from the system:$others"
case $packages in
*fonts-dejavu-core*) echo "Any TrueType font can stand in for fonts-dejavu-core: make FONT=FILE.ttf" ;;
esac
