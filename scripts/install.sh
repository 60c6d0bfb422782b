#!/bin/sh
# Installs a binary under a prefix, with the manual page and the shell completion that it prints.
# Usage: install.sh BINARY PREFIX [--all]
# Without --all the binary alone is enough, since a user may own PREFIX/bin and not PREFIX/share.
set -eu

prefix=$2 all=${3:-}
install -D -m 755 "$1" "$prefix/bin/pretrain"

# Usage: write FILE ARGUMENT...
write() {
    file=$prefix/share/$1
    shift
    if text=$("$prefix/bin/pretrain" "$@") && mkdir -p "$(dirname "$file")" && printf '%s\n' "$text" >"$file"; then
        return
    fi
    [ -z "$all" ] || exit 1
    echo "$file is left out. \`pretrain $*\` prints it." >&2
}

umask 022
write man/man1/pretrain.1 manual
write bash-completion/completions/pretrain completion bash
write zsh/site-functions/_pretrain completion zsh
write fish/vendor_completions.d/pretrain.fish completion fish
