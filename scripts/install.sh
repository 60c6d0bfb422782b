#!/bin/sh
# Installs a binary under a prefix, with the manual page and the shell completion that it prints.
# Usage: install.sh BINARY PREFIX
set -eu

prefix=$2
install -D -m 755 "$1" "$prefix/bin/pretrain"

# Usage: write FILE ARGUMENT...
write() {
    file=$prefix/share/$1
    shift
    mkdir -p "$(dirname "$file")"
    "$prefix/bin/pretrain" "$@" >"$file"
}

umask 022
write man/man1/pretrain.1 manual
write bash-completion/completions/pretrain completion bash
write zsh/site-functions/_pretrain completion zsh
write fish/vendor_completions.d/pretrain.fish completion fish
