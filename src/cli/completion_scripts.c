/* completion_scripts.c: each script finds the rows for the word at the cursor, and hands them to its shell. */
#include "cli/completion_scripts.h"

/* clang-format off */
/* Bash and zsh both read this. */
#define END_ROWS_AND_LOCATE \
    "    *) return 1 ;;\n" \
    "    esac\n" \
    "}\n" \
    "\n" \
    "# Takes the words after the program's name, up to the cursor. Sets `rows` if a command or a flag is wanted\n" \
    "# there, and otherwise `kind` and `choices`. `lead` is the --flag= before a value.\n" \
    "_pretrain_locate() {\n" \
    "    local command=train previous='' row name\n" \
    "    case $#:$1 in\n" \
    "    1:-*=*) ;;\n" \
    "    1:-*) _pretrain_rows train; rows=(\"${rows[@]:1}\" '--version:none::Print the version'); return ;;\n" \
    "    1:*) _pretrain_rows COMMANDS; rows+=(\"help:none::prints a command's help\"); return ;;\n" \
    "    2:help) _pretrain_rows COMMANDS; return ;;\n" \
    "    esac\n" \
    "    [[ $1 == -* ]] || command=$1\n" \
    "    _pretrain_rows \"$command\" || return\n" \
    "    while (($# > 1)); do\n" \
    "        [[ $previous == -- ]] || previous=$1\n" \
    "        shift\n" \
    "    done\n" \
    "    [[ $previous != -- && $1 == --*=* ]] && lead=${1%%=*}= previous=${1%%=*}\n" \
    "    local wanted=\"${rows[*]:0:1}\"\n" \
    "    rows=(\"${rows[@]:1}\")\n" \
    "    [[ $previous != -- && $1 == -* && -z $lead ]] && return\n" \
    "    [[ -n $lead ]] && wanted=:text::\n" \
    "    for row in \"${rows[@]}\"; do\n" \
    "        name=${row%%:*}\n" \
    "        [[ ${name//_/-} == \"${previous//_/-}\" && ${row#*:} != none:* ]] && wanted=$row\n" \
    "    done\n" \
    "    wanted=${wanted#*:}\n" \
    "    [[ $wanted == none:* && $previous != -- ]] && return\n" \
    "    rows=() kind=${wanted%%:*} wanted=${wanted#*:}\n" \
    "    choices=${wanted%%:*}\n" \
    "}\n" \
    "\n"

const CompletionScript completion_script_bash = {
    "# Bash completion for pretrain, printed by `pretrain completion bash`.\n"
    "\n"
    "_pretrain_rows() {\n"
    "    case $1 in\n",

    END_ROWS_AND_LOCATE
    "_pretrain() {\n"
    "    local line=\" ${COMP_LINE:0:COMP_POINT}\" typed=() word rows=() kind='' choices='' lead='' IFS=' '\n"
    "    COMPREPLY=()\n"
    "    if [[ $3 == *[\\<\\>] || ${COMP_WORDS[COMP_CWORD]} == *[\\<\\>] ]]; then\n"
    "        compopt -o default\n"
    "        return\n"
    "    fi\n"
    "    # Bash splits words at = and : too. Join what has no blank between.\n"
    "    for word in \"${COMP_WORDS[@]:0:COMP_CWORD+1}\"; do\n"
    "        [[ $line == [[:space:]]* ]] && typed+=('')\n"
    "        line=${line#\"${line%%[![:space:]]*}\"}\n"
    "        typed[-1]+=${line:0:${#word}}\n"
    "        line=${line:${#word}}\n"
    "    done\n"
    "    _pretrain_locate \"${typed[@]:1}\"\n"
    "    local value=${typed[-1]#\"$lead\"}\n"
    "    value=${value#[\\\"\\']}\n"
    "    for word in \"${rows[@]%%:*}\" $choices; do\n"
    "        [[ ${word//_/-} == \"${value//_/-}\"* ]] && COMPREPLY+=(\"${2%\"$value\"}$word\")\n"
    "    done\n"
    "    # Where no word matches, readline completes the path, since it knows the quoting.\n"
    "    case $kind:${#COMPREPLY[@]} in\n"
    "    files:0) compopt -o default ;;\n"
    "    folders:0) compopt -o dirnames ;;\n"
    "    files:*) compopt -o filenames; mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- \"$value\") ;;\n"
    "    folders:*) compopt -o filenames -o plusdirs ;;\n"
    "    esac\n"
    "}\n"
    "\n"
    "complete -F _pretrain pretrain\n"};

const CompletionScript completion_script_zsh = {
    "#compdef pretrain\n"
    "# Zsh completion for pretrain, printed by `pretrain completion zsh`.\n"
    "\n"
    "_pretrain_rows() {\n"
    "    case $1 in\n",

    END_ROWS_AND_LOCATE
    "_pretrain() {\n"
    "    local kind choices lead expl matches=$compstate[nmatches]\n"
    "    local -a rows\n"
    "    _pretrain_locate \"${(@)words[2,CURRENT-1]}\" \"$PREFIX\"\n"
    "    rows=(\"${(@)rows/:[a-z]##:[^:]#:/:}\")\n"
    "    (($#rows)) && _describe argument rows -M 'm:[-_]=[-_]'\n"
    "    [[ -n $lead ]] && compset -P 1 '*='\n"
    "    [[ -n $choices ]] && _wanted values expl value compadd -- ${=choices}\n"
    "    case $kind in\n"
    "    files) _files ;;\n"
    "    folders) _path_files -/ ;;\n"
    "    esac\n"
    "    ((compstate[nmatches] > matches))\n"
    "}\n"
    "\n"
    "if [[ $zsh_eval_context[-1] == loadautofunc ]]; then\n"
    "    _pretrain \"$@\"\n"
    "else\n"
    "    (($+functions[compdef])) || { autoload -Uz compinit && compinit; }\n"
    "    compdef _pretrain pretrain\n"
    "fi\n"};

const CompletionScript completion_script_fish = {
    "# Fish completion for pretrain, printed by `pretrain completion fish`.\n"
    "\n"
    "function __pretrain_rows\n"
    "    switch $argv[1]\n",

    "    end\n"
    "end\n"
    "\n"
    "# A regular expression for a word, in which - and _ are the same.\n"
    "function __pretrain_pattern\n"
    "    string escape --style=regex -- $argv[1] | string replace -ra -- '\\\\\\\\?-|_' '[-_]'\n"
    "end\n"
    "\n"
    "# Prints the rows of the commands or the flags that are wanted at the cursor, or else one row, named VALUE.\n"
    "function __pretrain_locate\n"
    "    set -l typed (commandline -opc)[2..-1]\n"
    "    set -l current (commandline -ct)\n"
    "    if not set -q typed[1]; and string match -q -- '-*=*' \"$current\"\n"
    "        set typed train\n"
    "    else if not set -q typed[1]\n"
    "        if string match -q -- '-*' \"$current\"\n"
    "            __pretrain_rows train | string match -- '--*'\n"
    "            echo '--version:none::Print the version'\n"
    "        else\n"
    "            __pretrain_rows COMMANDS\n"
    "            echo \"help:none::prints a command's help\"\n"
    "        end\n"
    "        return\n"
    "    else if test \"$typed\" = help\n"
    "        __pretrain_rows COMMANDS\n"
    "        return\n"
    "    end\n"
    "    set -l rows (__pretrain_rows (string replace -r -- '^-.*' train $typed[1]))\n"
    "    set -q rows[1]; or return\n"
    "    set -l wanted $rows[1]\n"
    "    if not contains -- -- $typed\n"
    "        set -l previous $typed[-1]\n"
    "        if string match -q -- '--*=*' \"$current\"\n"
    "            set previous (string split -- = $current)[1]\n"
    "            set wanted OPERANDS:text::\n"
    "        else if string match -q -- '-*' \"$current\"\n"
    "            set previous ''\n"
    "            set wanted OPERANDS:none::\n"
    "        end\n"
    "        set -l name (__pretrain_pattern \"$previous\")\n"
    "        set wanted (string match -r -- \"^$name:(?!none:).*\" $rows) $wanted\n"
    "        string match -q -- '*:none::' $wanted[1]; and string match -- '--*' $rows; and return\n"
    "    end\n"
    "    string replace -r -- '^[^:]*' VALUE $wanted[1]\n"
    "end\n"
    "\n"
    "function __pretrain_wants\n"
    "    __pretrain_locate | string match -q \"VALUE:$argv[1]:*\"\n"
    "end\n"
    "\n"
    "function __pretrain_words\n"
    "    set -l current (commandline -ct)\n"
    "    set -l lead (string match -r -- '^--[^=]*=' \"$current\")\n"
    "    set -l spelling (__pretrain_pattern \"$current\")\n"
    "    for row in (__pretrain_locate)\n"
    "        set -l fields (string split -m 3 -- : $row)\n"
    "        if test $fields[1] = VALUE\n"
    "            printf '%s\\n' \"$lead\"(string split -n -- ' ' $fields[3])\n"
    "        else\n"
    "            # Fish drops what does not match, so a flag is offered with the - or _ that was typed.\n"
    "            printf '%s\\t%s\\n' (string replace -r -- \"^$spelling\" \"$current\" $fields[1]) $fields[4]\n"
    "        end\n"
    "    end\n"
    "end\n"
    "\n"
    "complete -c pretrain -e\n"
    "complete -c pretrain -f -a '(__pretrain_words)'\n"
    "complete -c pretrain -n '__pretrain_wants files' -F\n"
    "complete -c pretrain -n '__pretrain_wants folders' -a '(__fish_complete_directories (commandline -ct) \"\")'\n"};
/* clang-format on */
