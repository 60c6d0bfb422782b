#!/bin/sh
# Installs a CUDA toolkit from conda-forge or from pip's wheels, builds with it as docs/building.md says, and runs the result.
# Usage, from the project's root: check-toolkit.sh conda|pip [FOLDER]. It downloads up to 2 GB, and takes about ten minutes.
# FOLDER keeps the toolkit and the build for another run. RELEASE and CUDA_ARCH choose others than below. With GPUSIM=EXE,
# a CUDA 13 build also trains on a simulated T4.
set -eu

kind=${1:-}
case $kind in
conda) release=${RELEASE:-12.4} targets=${CUDA_ARCH:-75 90} ;;
pip) release=${RELEASE:-13.0} targets=${CUDA_ARCH:-75} ;;
*) echo "check-toolkit.sh: the arguments are conda|pip [FOLDER]." >&2 && exit 2 ;;
esac
folder=$(realpath -m "${2:-$(mktemp -d)}")
[ $# -gt 1 ] || trap 'rm -rf "$folder"' EXIT
environment=$folder/environment
binary=$folder/pretrain

# No toolkit is named: make must find the one in the active environment.
set -- env -u CUDA_HOME -u NVCC -u NCCL_HOME -u LIBRARY_PATH make BUILD="$folder/build" BINARY="$binary" CUDA_ARCH="$targets"
if [ "$kind" = conda ]; then
    install=$(scripts/conda-command.sh "$environment" "cuda-version=$release" cuda-nvcc cuda-nvtx-dev cuda-profiler-api libcublas-dev \
        nccl make sysroot_linux=2.28 jansson libutf8proc xxhash zlib zstd libarchive snappy lz4-c brotli libcurl openssl \
        font-ttf-dejavu-sans-mono)
    $install --quiet
    "${install%% *}" run -p "$environment" "$@"
else
    scripts/install-packages.sh python
    python3 -m venv "$environment"
    scripts/cuda-wheels.sh "$release" | xargs "$environment/bin/pip" install --quiet
    VIRTUAL_ENV=$environment "$@"
fi

# The environment is no longer active, so the binary must find its libraries by itself.
unset LD_LIBRARY_PATH
ldd "$binary" | grep "libcudart.so.${release%.*} => $environment/"
for library in "libcublasLt.so.${release%.*}" libnccl.so.2; do
    LD_PRELOAD=$library LD_TRACE_LOADED_OBJECTS=1 "$binary" | grep "$library => $environment/"
done
"$binary" doctor || true # It fails where there is no GPU.

train() {
    out=$(mktemp -d -p "$folder")
    "$@" --config bert_tiny.cfg --steps 2 --batch_size 2 --seq_len 32 --vocab_size 512 --out "$out"
    test -s "$out/latest/model.safetensors"
}
train "$binary"
[ -z "${GPUSIM:-}" ] || [ "${release%.*}" -lt 13 ] || train "$GPUSIM" --gpu t4 -- "$binary" --device gpu
echo "CUDA $release from $kind builds a binary that trains."
