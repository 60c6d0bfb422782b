#!/usr/bin/env bash
# Lays out what both packages hold. Usage: stage.sh LINKED PREFIX, from the project's root, where LINKED is the folder
# of the programs that dist.mk linked. It passes its variables on to licenses.sh.
set -euo pipefail

linked=$1 prefix=$2
private=$prefix/libexec/pretrain # not lib, which `pip install --target` drops
docs=$prefix/share/doc/pretrain

# The check's scripts find each other as in a checkout, so libexec/pretrain has a checkout's shape.
stage_card_check() {
    install -D -m 755 scripts/dist/pretrain-gpu-check.sh "$prefix/bin/pretrain-gpu-check"
    cp -r --parents scripts/gpu-check/*.{sh,awk} scripts/bench/{torch_peer.py,finetune_peer.py,finetune.sh} tests/run.sh \
        data/{configs,sample} "$private"
    for folder in ops model; do
        install -D "$linked/tests/$folder/test_gpu" "$private/tests/$folder/test_gpu"
    done
    install -m 644 "$($CC -print-file-name=libcmocka.so.0)" "$private"
}

rm -rf "$prefix"
mkdir -p "$docs"
if [ -n "$CUDART" ]; then
    install -D -m 644 -t "$private" "$linked/libpretrain-kernels.so" "$CUDART"
    stage_card_check
fi
scripts/install.sh "$linked/pretrain" "$prefix" --all
cp -r --parents README.md CONTRIBUTING.md LICENSE docs scripts/{slurm.sh,load_adapters.py} "$docs"
scripts/dist/licenses.sh "$docs/licenses"
