#!/bin/sh
# Creates make's BUILD folder, and removes it only if make created it.
# Usage: build-folder.sh create FOLDER, or build-folder.sh remove FOLDER FILE...
# From a folder that was there before, only the FILEs go. They are named from FOLDER.
set -eu

action=$1 folder=$2
shift 2

origin() {
    if [ -f "$1/.pretrain-build" ]; then
        cat "$1/.pretrain-build"
    elif [ ! -e "$1" ] || { [ "$1" = build ] && [ -f build/c.flags ]; }; then # earlier versions left no record
        echo "created by make"
    else
        echo "found by make"
    fi
}

create() {
    record=$(origin "$1")
    mkdir -p -- "$1"
    [ -f "$1/.pretrain-build" ] || echo "$record" >"$1/.pretrain-build"
}

if [ "$action" = create ]; then
    case $folder in build/?*) create build ;; esac
    create "$folder"
elif [ "$(origin "$folder")" = "created by make" ]; then
    rm -rf -- "$folder"
elif grep -qsx "found by make" "$folder/.pretrain-build" || [ -f "$folder/c.flags" ]; then
    (cd -- "$folder" && rm -f -- "$@")
    echo "make did not create $folder, so it removed only the binary's objects from it."
else
    echo "make has built nothing in $folder, so it is left as it is."
fi
