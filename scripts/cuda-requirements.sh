#!/bin/sh
# Checks that a CUDA toolkit has all that the build uses, and says how to get what it lacks.
# Usage: cuda-requirements.sh ROOT RELEASE NVCC [FLAG...]. Reads C_COMPILER (with its flags), CUDART and CUDA_TARGETS.
set -eu

root=$1 release=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

give_up() {
    printf '%s\n' "$@" "NVCC=PATH chooses another toolkit, and NVCC= builds for the CPU alone." >&2
    exit 1
}

advice() {
    "$(dirname "$0")/cuda-packages.sh" "$root" "$release" "$@"
}

ask_compiler() {
    # shellcheck disable=SC2086 # The compiler comes with its flags.
    "$(dirname "$0")/preprocess.sh" c $C_COMPILER 2>/dev/null
}

lacking=$(
    for pair in cuda_runtime_api.h:cudart cuda.h:cudart crt/host_config.h:nvcc nv/target:cccl cublasLt.h:cublas \
        cuda_profiler_api.h:profiler nvtx3/nvToolsExt.h:nvtx; do
        # CUDA 13 has CCCL in a folder of its own.
        printf '#if !__has_include(<%s>) && !__has_include(<cccl/%s>)\n"%s"\n#endif\n' "${pair%:*}" "${pair%:*}" "$pair"
    done | ask_compiler
    [ -n "$CUDART" ] || echo "libcudart.so.${release%.*}:cudart"
)
# shellcheck disable=SC2046 # One word a part.
[ -z "$lacking" ] || give_up "CUDA $release in $root lacks $(echo "$lacking" | cut -d : -f 1 | xargs | sed 's/ /, /g')." \
    "To complete it, $(advice $(echo "$lacking" | cut -d : -f 2))"

other=$(printf '#include <cuda_runtime_api.h>\n#if CUDART_VERSION / 1000 != %s\n"other"\n#endif\n' "${release%.*}" | ask_compiler)
[ -z "$other" ] || give_up "$1 is CUDA $release, but the C compiler finds the headers of another version first." \
    "Take them out of CFLAGS, CPPFLAGS and CPATH, or deactivate the environment that put them there."

known=$("$1" --list-gpu-arch | sed -n 's/^compute_//p' | sort -n | xargs)
for target in $CUDA_TARGETS; do
    case " $known " in
    *" ${target%[af]} "*) ;;
    *) give_up "CUDA $release cannot compile for sm_$target. Choose CUDA_ARCH from: 75${known#*75}" ;;
    esac
done

printf '#include <cuda_bf16.h>\n__global__ void probe(__nv_bfloat16 *x) { *x = __float2bfloat16(1); }\n' >"$work/probe.cu"
said=$("$@" -std=c++17 "-arch=sm_${CUDA_TARGETS%% *}" -c "$work/probe.cu" -o "$work/probe.o" 2>&1) && exit
newest_gcc=$(echo "$said" | sed -n 's/.*gcc versions later than \([0-9]*\).*/\1/p' | head -n 1)
[ -z "$newest_gcc" ] || give_up "CUDA $release needs g++ $newest_gcc or older. To use one, $(advice "gcc=$newest_gcc")"
case $said in
*"Unsupported .version"* | *"cicc: "*)
    give_up "The parts of nvcc in $root are incomplete, or from different releases." "To repair it, $(advice nvcc)"
    ;;
*"exception specification is incompatible"*)
    give_up "The headers of CUDA $release clash with this system's newer C library. Install a newer toolkit, or conda's," \
        "which brings C headers of its own: see docs/building.md."
    ;;
esac
give_up "$(echo "$said" | head -n 20)" "$1 cannot compile a small kernel, for the reason above. CXX=PATH chooses its host compiler."
