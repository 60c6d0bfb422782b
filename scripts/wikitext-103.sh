#!/bin/sh
# Downloads WikiText-103 (raw, 192 MB; Merity, Xiong, Bradbury and Socher, 2016; CC BY-SA 3.0) and prepares it.
# Usage: scripts/wikitext-103.sh FOLDER [VOCAB]
#
# Writes shards to FOLDER/train, FOLDER/valid and FOLDER/test. Without VOCAB, a vocabulary is trained on the training
# text. PRETRAIN names the binary, and WIKITEXT_URL and WIKITEXT_SHA256 name another copy of the archive.
set -eu

url=${WIKITEXT_URL:-https://wikitext.smerity.com/wikitext-103-raw-v1.zip}
sha256=${WIKITEXT_SHA256:-91c00ae287f0d699e18605c84afc9e45c192bc6b7797ff8837e5474655a33794}
pretrain=${PRETRAIN:-$(command -v "$(dirname "$0")/../pretrain" || echo pretrain)}

fail() {
    echo "error: $2" >&2
    exit "$1"
}

case $#:${1:--} in
[12]:[!-]*) ;;
*) fail 2 "usage: $0 FOLDER [VOCAB]" ;;
esac
out=$1
vocab=${2:-}
archive=$out/wikitext-103-raw-v1.zip

for tool in curl unzip sha256sum; do
    command -v "$tool" >/dev/null || fail 1 "$tool is not installed; on Debian and Ubuntu: apt-get install curl unzip"
done
command -v "$pretrain" >/dev/null || fail 1 "$pretrain is not there; run make, or set PRETRAIN"
# A wrong vocabulary should show before the download does.
[ -z "$vocab" ] || "$pretrain" tokenize --vocab "$vocab" </dev/null

is_whole() {
    [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$sha256  -" ]
}

mkdir -p "$out"
if ! is_whole "$archive"; then
    echo "downloading $url" >&2
    curl --fail --location --progress-bar --retry 3 --connect-timeout 30 --speed-limit 1000 --speed-time 60 \
        --output "$archive.partial" "$url" ||
        fail 1 "$url: the download failed; run this again, or set WIKITEXT_URL to another copy"
    is_whole "$archive.partial" ||
        fail 1 "$archive.partial: its SHA-256 is not $sha256; run this again, or set WIKITEXT_URL to another copy"
    mv "$archive.partial" "$archive"
fi

unzip -q -o -j "$archive" '*/wiki.*.raw' -d "$out/text"
for part in train valid test; do
    "$pretrain" prepare "$out/text/wiki.$part.raw" --layout wikitext ${vocab:+--vocab "$vocab"} --out "$out/$part" \
        --overwrite >"$out/text/$part.report"
    echo "$out/$part:" && grep -v '^train with' "$out/text/$part.report"
    vocab=$out/train
done
echo "train with  pretrain --config bert_base.cfg --data $out/train --eval-data $out/valid"
