#!/usr/bin/env bash
# Prints what a shell offers at the end of a command line, sorted, one a line, as the program would receive it but
# without a leading --flag= or a folder's slash, and without hidden files. Bash and zsh are typed into, and fish is
# asked with `complete -C`.
# Usage: offers.sh bash|zsh|zsh-autoload|fish LINE, where $PRETRAIN is the binary and only the last word has blanks.
# shellcheck disable=SC2016 # the other shells expand their own variables
set -euo pipefail

shell=$1 line=$2
HOME=$PWD/.home
export HOME TERM=dumb INPUTRC=/dev/null
unset XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME ZDOTDIR
# Without this folder, fish starts to parse every manual page in the background.
mkdir -p ~/bin ~/functions ~/.local/share/fish/generated_completions
script=$HOME/functions/_pretrain
"$PRETRAIN" completion "${shell%-autoload}" >"$script"

# The program that the shell runs only records its arguments, from the last word of the line on.
earlier=${line%%[\"\'\\]*}
earlier=${earlier//[^ ]/}
printf '%s\n' '#!/bin/sh' "shift $((${#earlier} - 1))" 'printf "%s\n" "$@" >~/offers' >~/bin/pretrain
chmod +x ~/bin/pretrain
PATH=~/bin:$PATH
rm -f ~/offers

case $shell in
bash)
    # Escape and * insert every match.
    printf 'set -u; source %q\n%s\e*\n' "$script" "$line" | bash --norc -i >~/screen 2>&1
    ;;
zsh*)
    cat >~/.zshrc <<END
[[ $shell == zsh-autoload ]] && fpath=(~/functions \$fpath)
autoload -Uz compinit && compinit -u -d ~/$shell.dump
[[ $shell == zsh ]] && source ~/functions/_pretrain
insert_all() { _main_complete; compstate[insert]=all; }
zle -C insert_all complete-word insert_all
bindkey -e '^I' insert_all
END
    timeout 60 zsh -fc 'zmodload zsh/zpty; zpty z zsh -di; zpty -w z "$1"; zpty -w z exit; zpty -r z' zsh \
        "$line"$'\t' >~/screen
    ;;
fish)
    fish --no-config -c 'source $argv[1]; complete -C $argv[2]' "$script" "$line" | cut -f 1 >~/offers
    ;;
esac
sed -e 's/^--[^=]*=//' -e 's|/$||' -e '/^$/d' -e '/^\./d' ~/offers | LC_ALL=C sort -u
