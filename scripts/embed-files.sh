#!/bin/sh
# Prints the C source of the table that src/util/embedded.h declares. Usage: embed-files.sh data/FILE...
set -eu

echo '#include "util/embedded.h"'
number=0
for file in "$@"; do
    echo "static const unsigned char file_${number}[] = {"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0};'
    number=$((number + 1))
done
echo 'const EmbeddedFile embedded_files[] = {'
number=0
for file in "$@"; do
    echo "{\"${file#data/}\", (const char *)file_$number, sizeof file_$number - 1},"
    number=$((number + 1))
done
echo '{0, 0, 0}};'
