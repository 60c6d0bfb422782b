#!/bin/sh
# Shell functions for the tests of the build, which source this file in an empty folder. Nothing here compiles CUDA or
# installs a package.
here=$(pwd -P)

# Runs make on the project, without the variables of the make that runs the tests. It builds in ./out, unless $environment
# holds VARIABLE=VALUE words for its environment.
mk() {
    [ -n "${environment:-}" ] || set -- BUILD="$here/out" "$@"
    # shellcheck disable=SC2086 # One word a variable.
    env -i PATH="$here/bin:$PATH" ${environment:-} make --no-print-directory -C "$PRETRAIN_SOURCE" BINARY="$here/binary" MPICC= "$@"
}

# Prints what a variable of make holds.
value() {
    name=$1
    shift
    mk -s --eval "value: ; @echo '\$(strip \$($name))'" value "$@"
}

# Writes the script $1, whose text is $2.
program() {
    mkdir -p "$(dirname "$1")"
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

# Makes empty files in the folder $1.
files() {
    folder=$1
    shift
    for file; do
        mkdir -p "$(dirname "$folder/$file")"
        : >"$folder/$file"
    done
}

# A stand-in for nvcc of release $2 in $1/bin. It fails to compile if ./complaint exists, and prints that.
nvcc_in() {
    program "$1/bin/nvcc" "case \$1 in
--version) echo 'Cuda compilation tools, release $2, V$2.1' ;;
--dryrun) echo '#\$ _HERE_=$here/$1/bin' >&2 ;;
--list-gpu-arch) printf 'compute_%s\n' 70 75 80 90 ;;
*) ! cat '$here/complaint' 2>/dev/null ;;
esac"
}

# Lays out a whole toolkit of the kind $1, and sets $root and $nvcc.
toolkit() {
    release=12.4 target=/targets/x86_64-linux library=lib
    case $1 in
    nvidia) root=cuda-12.4 target='' library=lib64 ;;
    conda) root=conda && files conda conda-meta/history include/nccl.h ;;
    pip)
        root=venv/lib/python3.12/site-packages/nvidia/cu13 release=13.0 target=''
        files "$root/../nccl" include/nccl.h
        ;;
    hpc)
        root=sdk/Linux_x86_64/24.5/cuda/12.4 target='' library=lib64
        files sdk/Linux_x86_64/24.5 math_libs/12.4/include/cublasLt.h comm_libs/12.4/nccl/include/nccl.h
        program sdk/Linux_x86_64/24.5/compilers/bin/nvcc "exec '$here/$root/bin/nvcc' \"\$@\""
        ;;
    esac
    nvcc_in "$root" "$release"
    files "$root$target" "$library/libcudart.so.${release%.*}"
    files "$root$target/include" cuda.h crt/host_config.h nv/target cuda_profiler_api.h nvtx3/nvToolsExt.h
    echo "#define CUDART_VERSION ${release%.*}000" >"$root$target/include/cuda_runtime_api.h"
    nvcc=$here/$root/bin/nvcc
    if [ "$1" = hpc ]; then
        nvcc=$here/sdk/Linux_x86_64/24.5/compilers/bin/nvcc
    else
        files "$root$target/include" cublasLt.h
    fi
}

# Runs make's check of the toolkit, hiding whatever CUDA headers the system has.
check_toolkit() {
    rm -f out/cuda.checked
    mk -o packages NVCC="$nvcc" CUDA_ARCH=75 CC="${CC:-cc}" CFLAGS=-nostdinc "$@" "$here/out/cuda.checked"
}

# A machine whose user has the id $1, and whose compiler says that it is for $2 and sees only ./include. That has every header
# of a build. Calls of apt-get and sudo are written to ./calls, and sudo wants a password.
machine() {
    : >calls
    program bin/id "echo $1"
    program bin/apt-get "echo apt-get \$* >>'$here/calls'"
    program bin/sudo "echo sudo \$* >>'$here/calls'; exit 1"
    program bin/conda 'exit 1'
    program env/bin/compiler "[ \$1 = -dumpmachine ] && echo $2 || exec ${CC:-cc} -nostdinc -I '$here/include' \"\$@\""
    files . font env/conda-meta/history
    files include stdio.h utf8proc.h zlib.h stb/stb_truetype.h archive.h snappy-c.h lz4frame.h brotli/decode.h curl/curl.h openssl/evp.h
    echo '#define JANSSON_VERSION_HEX 0x020d01' >include/jansson.h
    echo '#define XXH_VERSION_NUMBER 801' >include/xxhash.h
    echo '#define ZSTD_VERSION_NUMBER 10408' >include/zstd.h
}

# Runs install-packages.sh on that machine.
packages() {
    env -i PATH="$here/bin:$PATH" HOME="$here" CC="$here/env/bin/compiler" AR=true FONT="$here/font" CFLAGS="${flags:-}" \
        "$PRETRAIN_SOURCE/scripts/install-packages.sh" "$@"
}
