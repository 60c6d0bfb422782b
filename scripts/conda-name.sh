#!/bin/sh
# Prints conda-forge's name for a Debian package, if it has one. Usage: conda-name.sh PACKAGE
case $1 in
gcc | binutils | libc6-dev) echo gcc_linux ;;
g++) echo gxx_linux ;;
libjansson-dev | libxxhash-dev | libzstd-dev | libsnappy-dev | libbrotli-dev | libcmocka-dev | libopenmpi-dev)
    echo "$1" | sed 's/^lib//; s/-dev$//'
    ;;
libutf8proc-dev | libarchive-dev) echo "${1%-dev}" ;;
zlib1g-dev) echo zlib ;;
liblz4-dev | lz4) echo lz4-c ;;
libcurl4-openssl-dev) echo libcurl ;;
libssl-dev) echo openssl ;;
fonts-dejavu-core) echo font-ttf-dejavu-sans-mono ;;
xz-utils | libxml2-utils | poppler-utils | openmpi-bin | groff-base | p7zip-full) echo "${1%-*}" ;;
python3 | python3-venv) echo python ;;
clang-tidy) echo clang-tools ;;
libclang-rt-dev) echo compiler-rt ;;
jq | bzip2 | zip | unzip | zstd | curl | openssl | git | git-lfs | git-annex | pandoc | ghostscript | clang | clang-format | \
    shellcheck | zsh | fish) echo "$1" ;;
esac
