#!/usr/bin/env bash
# Writes valid inputs for each parser, and lets the fuzzer mutate them. A failing input is kept beside the fuzzer.
# Usage, from the project's root: run.sh FUZZER BINARY LIBFUZZER_FLAG...
set -euo pipefail

fuzzer=$1
pretrain=$2
shift 2
root=$PWD
kept=$(dirname "$fuzzer")
# The shard parsers sync files for every input, which costs nothing in memory.
work=$(mktemp -d -p "$([ -w /dev/shm ] && echo /dev/shm || echo "${TMPDIR:-/tmp}")")
trap 'rm -rf "$work"' EXIT
cd "$work"

targets=(config vocab vocab_folder charsmap cuts text json table records npy tfrecord manifest shard rows safetensors)
targets+=(parquet arrow mds megatron archive hub)
mkdir "${targets[@]}"

write_text_seeds() {
    cp "$root"/data/configs/bert_tiny.cfg config/
    echo 'data_weights = [0.7, 3e-1, 0]' >config/weights
    echo '{"model_type": "bert", "hidden_size": 64, "hidden_act": "gelu", "layer_norm_eps": 1e-12}' >config/json
    printf '%s\n' '[PAD]' '[UNK]' '[CLS]' '[SEP]' '[MASK]' {a..z} '##'{a..z} the . é '##é' | tee vocab.txt >vocab/lines
    echo '{"added_tokens": [{"id": 5, "content": "x"}], "normalizer": {"normalizers": [{"type": "Lowercase"}]},
        "model": {"continuing_subword_prefix": "##",
        "vocab": {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "[MASK]": 4}}}' >vocab/json
    head -c 700 "$root"/data/sample/train.txt >text/sentences
    printf ' \n = A = \n \n Dr. É said "hi." 中文。한국어 a\xcc\xa3\xcc\x87 ≠ 𝅘𝅥𝅮𝅭 [MASK]\r\n \n = B = \n \n' >text/wikitext
    iconv -f UTF-8 -t UTF-16 text/wikitext >text/wide
    gzip -n <text/wikitext >text/gzip
    printf '\x28\xb5\x2f\xfd\x20\x04\x21\0\0one\n' >text/zstd
    printf '%s' '{"id": [1.5e3, true, {"a": null}], "text": "a\n\u00e9\ud83d\ude00\""}' >json/text
    printf '{"input_ids": [2, 5, 31, 3, 0]}\n{"input_ids": ["a", "b"]}\n[7, 8]\n' >json/ids
    printf '%s\n' '{"input_ids": [2, 4, 3], "masked_lm_positions": [1, 0], "masked_lm_ids": [6, 0]}' \
        '{"input_ids": [4, 3, 7], "labels": [5, -100, 8], "next_sentence_label": [1]}' >json/masked
    printf '[\n {\n  "text": "a"\n },\n [5, 6]\n]\n{"text": "b"}["c",\n"d"]' >json/spread
    printf '<a>\n<b>c</b>\n</a>\n' >text/markup
    printf 'title\nid,text\r\n1,"a ""b""\nc"\r\n2,d\n' >table/csv
    printf 'text\tid\n"a" b\t1\n' >table/tsv
}

write_record_seeds() {
    printf 'title\nid,text,label\r\n1,"a ""b""\nc",x\r\n2,d é,y\n' >records/csv
    printf 'a b\t" c d\t0.5\ne f\tg h"\t1\n' >records/tsv
    printf -- '-DOCSTART- O\n\na B-x\nbb I-x\n\t\n# O\n' >records/conll
    printf '{"tokens": ["a", "\\ud800"], "tags": ["O", "B-x"]}\n{"tokens": [], "tags": []}\n' >records/words
    printf '%s' '{"data": [{"paragraphs": [{"context": "é the a b c d e f g h i j k l m", "qas": [{"question": "q",
        "answers": [{"text": "a b", "answer_start": 6}]}, {"question": "r", "answers": []}]}]}]}' >records/squad
}

write_hub_seeds() {
    printf 'HTTP/1.1 206 OK\nContent-Range: bytes 5-9/10\nRateLimit: "api";r=0;t=5\nRetry-After: 1\f{"sha": "%040d"}' 1 >hub/commit
    printf 'Link: <a>; rel=prev, <b?c=d>; rel="next"\nX-Error-Code: A\nX-Error-Message: b\f[{"type": "directory"},
        {"type": "file", "path": "a./.b/..c", "size": 1, "oid": "%040d"},
        {"type": "file", "path": "d", "size": 2, "lfs": {"oid": "%064d"}}]' 1 2 >hub/page
}

write_tokenizer_seeds() {
    cp "$root"/tests/data/tokenizer-files/*.json .
    cp ./*.json vocab/
    cp text/wikitext text/sentences cuts/
    printf 'a  b   <mask> new york ``x1 ﬁ\xcc\x81 the the\n\tthe end' >cuts/added
    local config='{"tokenizer_class": "RobertaTokenizer", "add_prefix_space": true, "mask_token": {"content": "<mask>"},
        "added_tokens_decoder": {"9": {"content": "z", "lstrip": true}}, "do_lower_case": true, "strip_accents": false}'
    local ids='{"<s>": 0, "<pad>": 1, "</s>": 2, "<mask>": 3, "a": 4, "Ġ": 5, "Ġa": 6, "#": 7}'
    printf '%s\f' "$config" '{"bos_token": "<s>", "additional_special_tokens": ["#"]}' '{"new": 8}' \
        '{"model_type": "roberta"}' "$ids" $'#version: 0.2\nĠ a' >vocab_folder/merges
    printf '%s\f' "${config/Roberta/Bert}" '' '{"new": 61}' '' '' '' "$(cat vocab.txt)" >vocab_folder/lines
    printf '%s\f' '{"add_prefix_space": false}' '' '' '{"model_type": "camembert"}' '' '' '' "$(cat unigram.json)" >vocab_folder/json
    sed -n 's/.*"precompiled_charsmap": "\([^"]*\)".*/\1/p' unigram.json | base64 -d >charsmap/small
}

write_binary_seeds() {
    printf "\x93NUMPY\1\0\x3c\0{'descr': '<u2', 'fortran_order': False, 'shape': (2, 2), }\n\5\0\6\0\3\0\7\0" >npy/rows
    printf '\5\0\0\0\3\0\0\0\6\0\0\0' >npy/flat
    printf '\n\x4d\n\x15\n\tinput_ids\x12\x08\x1a\x06\n\x04\2\4\5\3%b%b' \
        '\n\x1c\n\x13masked_lm_positions\x12\x05\x1a\x03\n\x01\1' \
        '\n\x16\n\rmasked_lm_ids\x12\x05\x1a\x03\n\x01\6' >tfrecord/example
    printf '\x3a\0\0\0\0\0\0\0{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}    12345678' >safetensors/one
    head -c 1500 "$root"/data/sample/train.txt | "$pretrain" prepare - --vocab vocab.txt --out corpus
    "$pretrain" --config demo.cfg --data corpus --vocab_size auto --seq_len 32 --nsp true --device cpu --stop_after 0 --out run
    cp corpus/corpus.json manifest/
    cp corpus/*.shard shard/
    cp corpus/*.rows rows/
}

# Prints each number as four bytes.
words() {
    for word; do
        printf '%b' "$(printf '\\x%02x' $((word & 255)) $((word >> 8 & 255)) $((word >> 16 & 255)) $((word >> 24)))"
    done
}

write_dataset_seeds() {
    cp "$root"/tests/data/column-files/*.parquet parquet/
    cp "$root"/tests/data/column-files/*.arrow arrow/
    cp "$root"/tests/data/column-files/tags.parquet records/
    local columns='{"column_encodings": ["float32", "json", "str", "ndarray"], '
    columns+='"column_names": ["a", "meta", "text", "tokens"], "column_sizes": [4, null, null, null]}'
    { words 1 $((12 + ${#columns})) $((47 + ${#columns})) && printf '%s' "$columns" && words 12 3 4 0 &&
        printf '{"text":"a"}one\10\4\1\5'; } >mds/one
    { printf 'MMIDIDX\0\0\1\0\0\0\0\0\0\0\10' && words 2 0 3 0 1 3 0 0 2 0 0 0 1 0 2 0; } >megatron/index
    { words 20240520 1 2 && head -c 1012 /dev/zero && printf '\5\0\3\0'; } >npy/llm.c
    zip -q archive/a.zip json/text text/gzip
    tar -b 1 -cf archive/a.tar table/csv archive/a.zip
    xz <archive/a.tar >archive/xz
    bzip2 <table/csv >archive/bzip2
    lz4 <table/csv >archive/lz4
}

write_text_seeds
write_record_seeds
write_dataset_seeds
write_hub_seeds
write_tokenizer_seeds
write_binary_seeds >seeds.log 2>&1 || { cat seeds.log && exit 1; }

status=0
for target in "${targets[@]}"; do
    [[ $target == *"${ONLY:-}"* ]] || continue
    rm -rf scratch && cp -r corpus scratch
    # A decompressor reserves the window that its header asks for: up to 4 GiB in xz. zstd_window.c bounds zstd's.
    [ "$target" = archive ] && limit_mb=4200 || limit_mb=256
    if FUZZ_TARGET=$target "$fuzzer" "$@" -max_len=8192 -timeout=20 -malloc_limit_mb="$limit_mb" -close_fd_mask=2 \
        -artifact_prefix="$kept/$target-" "$target" >log 2>&1; then
        printf '%-12s %s\n' "$target" "$(sed -n 's/^#\([0-9]*\).*DONE *cov: \([0-9]*\).*/\1 inputs, \2 edges/p' log)"
    else
        grep -v '^#[0-9]' log | tail -n 60
        echo "$target FAILED" && status=1
    fi
done
exit "$status"
