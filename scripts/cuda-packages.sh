#!/bin/sh
# Says how to add parts to a CUDA toolkit, with whatever installed it. It prints the end of a sentence, such as "run: pip ...".
# Usage: cuda-packages.sh ROOT RELEASE PART...   (nvcc, cudart, cccl, cublas, profiler, nvtx, nccl, or gcc=VERSION alone)
set -eu

root=$1 release=$2
shift 2
dashed=$(echo "$release" | tr . -)

# Takes a column of this table, and prints the packages of the PARTs.
packages() {
    column=$1
    shift
    awk -v column="$column" -v parts=" $* " 'index(parts, " " $1 " ") && !seen[$column]++ { print $column }' <<EOF | xargs
nvcc      cuda-nvcc          cuda-nvcc-$dashed          nvidia-cuda-toolkit
cudart    cuda-cudart-dev    cuda-cudart-dev-$dashed    nvidia-cuda-dev
cccl      cuda-cccl          cuda-cccl-$dashed          nvidia-cuda-dev
cublas    libcublas-dev      libcublas-dev-$dashed      nvidia-cuda-dev
profiler  cuda-profiler-api  cuda-profiler-api-$dashed  nvidia-cuda-dev
nvtx      cuda-nvtx-dev      cuda-nvtx-$dashed          nvidia-cuda-dev
nccl      nccl               libnccl-dev                libnccl-dev
EOF
}

conda_install() {
    echo "run: $("$(dirname "$0")/conda-command.sh" "$@")"
}

case $1 in
gcc=*)
    version=${1#gcc=}
    case ${CXX:-} in
    *-conda-linux-*) conda_install "${CONDA_PREFIX:-$root}" "gcc_linux=$version" "gxx_linux=$version" ;;
    *) echo "run: $(command -v "g++-$version" >/dev/null || echo "sudo apt-get install g++-$version && ")make CXX=g++-$version" ;;
    esac
    exit
    ;;
esac

if [ -d "$root/conda-meta" ]; then
    # shellcheck disable=SC2046 # One word a package.
    conda_install "$root" "cuda-version=$release" $(packages 2 "$@")
    exit
fi
case $root in
*/site-packages/nvidia/cu1?)
    pip="${root%/lib*/python3*}/bin/python -m pip install"
    wheels=$("$(dirname "$0")/cuda-wheels.sh" "$release")
    if [ "$*" = nccl ]; then
        echo "run: $pip $(echo "$wheels" | tail -n 1)"
    else
        echo "run: $pip \"$(echo "$wheels" | head -n 1)\""
    fi
    ;;
*/Linux_*/*/cuda | */Linux_*/*/cuda/*)
    echo "install the HPC SDK again, with cuda/$release, math_libs/$release and comm_libs/$release."
    ;;
/usr | /usr/lib/*) echo "run: sudo apt-get install $(packages 4 "$@")" ;;
*) echo "run, with the CUDA repository added: sudo apt-get install $(packages 3 "$@")" ;;
esac
