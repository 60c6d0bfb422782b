#!/bin/sh
# Checks that an installed binary trains from another folder, on nothing but its built-in presets and sample.
# Usage: check-install.sh, from the project's root. Arguments go to make.
set -eu

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

make install PREFIX="$folder/prefix" "$@"
mkdir "$folder/elsewhere"
cd "$folder/elsewhere"
env -i PATH="$folder/prefix/bin" pretrain --config bert_tiny.cfg --steps 2 --batch_size 2 --out run
test -s run/latest/model.safetensors
