#!/usr/bin/env bash
# Gathers the licences of all that a package holds of others' work. Usage: licenses.sh FOLDER
# Reads CC, STATIC_LIBRARIES, FONT, and for a CUDA build CUDART and CUDA_LICENSE.
set -euo pipefail

folder=$1
mkdir -p "$folder"

fail() {
    echo "$*" >&2
    exit 1
}

# Copies the licence of the Debian package that owns a file, with the common texts that it refers to.
add() {
    local package
    package=$(dpkg-query --search "$(realpath "$1")" | sed 's/: .*//') ||
        fail "No Debian package owns $1, so its licence is unknown. Make packages with Debian's or Ubuntu's libraries."
    cp "/usr/share/doc/${package%:*}/copyright" "$folder/${package%:*}.txt"
    for common in /usr/share/common-licenses/*; do
        ! grep -q "$common" "$folder/${package%:*}.txt" || cp "$common" "$folder"
    done
    dpkg-query --show --showformat '${Package}.txt  ${source:Package} ${source:Version}\n' "$package"
}

files=("$FONT" /usr/include/stb/stb_truetype.h)
for name in $STATIC_LIBRARIES; do
    files+=("$($CC -print-file-name="lib$name.a")")
done
if [ -n "$CUDART" ]; then
    [ -f "$CUDA_LICENSE" ] || fail "The licence of $CUDART was not found. Name it with CUDA_LICENSE=FILE."
    cp "$CUDA_LICENSE" "$folder/cuda-runtime.txt"
    files+=("$($CC -print-file-name=libcmocka.so.0)")
fi

cat >"$folder/README.txt" <<TEXT
pretrain is under the MIT licence. This package also holds the work below, unchanged. Each line names a licence file
and the source package, whose code \`apt-get source NAME=VERSION\` fetches on $(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release).
Nettle is under the LGPL: to link another version of it, run \`make dist\` in pretrain's source.

TEXT
[ -z "$CUDART" ] || echo "cuda-runtime.txt  NVIDIA's $(basename "$CUDART"), which has no public source" >>"$folder/README.txt"
for file in "${files[@]}"; do
    add "$file"
done | sort -u >>"$folder/README.txt"
