#!/bin/sh
# Asks a compiler about its headers and macros: prints the quoted lines of standard input that its preprocessor keeps.
# Usage: preprocess.sh c|c++ COMPILER [FLAG...]
language=$1
shift
"$@" -E -P -x "$language" - | sed -n 's/^"\(.*\)"$/\1/p'
