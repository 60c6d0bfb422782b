#!/bin/sh
# Prints the Debian packages that this machine lacks for some purposes. It looks for the tools and headers themselves, so a
# library installed by other means is left alone.
# Usage: missing-packages.sh PURPOSE...   Reads CC, CXX, AR, NVCC, CFLAGS, CPP_FLAGS and FONT. With EVERY_HEADER=yes it counts
# each header as missing.
set -eu

purposes="build test card lint python simulator fuzz download converters history dist slurm shells debootstrap"
cc=${CC:-cc}
cxx=${CXX:-g++}

has() {
    command -v "${1%% *}" >/dev/null
}

# Each `need` prints the Debian package if the machine lacks what it provides.
need_command() {
    has "$1" || has "/usr/sbin/$1" || echo "$2"
}

# Takes HEADER:PACKAGE pairs. One run of the preprocessor answers for all of them.
need_headers() {
    if has "$cc" && [ -z "${EVERY_HEADER:-}" ]; then
        # shellcheck disable=SC2086 # The compiler and its flags may hold several words.
        for pair; do
            printf '#if !__has_include(<%s>)\n"%s"\n#endif\n' "${pair%:*}" "${pair#*:}"
        done | "$(dirname "$0")/preprocess.sh" c $cc ${CPP_FLAGS:-} ${CFLAGS:-}
    else
        printf '%s\n' "$@" | cut -d : -f 2
    fi
}

# The compiler prints a bare name for a file that it cannot find.
need_static_library() {
    $cc -print-file-name="$1" 2>/dev/null | grep -q / || echo "$2"
}

need_sanitizers() {
    # shellcheck disable=SC2086
    if ! echo 'int main(void) { return 0; }' | $cc -fsanitize=address,undefined -x c - -o /dev/null 2>/dev/null; then
        case $cc in
        *clang*) echo libclang-rt-dev ;;
        *) echo gcc ;;
        esac
    fi
}

missing_for() {
    case $1 in
    build)
        need_command "$cc" gcc
        need_command "${AR:-ar}" binutils
        # nvcc compiles its host code with g++.
        [ -z "${NVCC:-}" ] || need_command "$cxx" g++
        need_headers stdio.h:libc6-dev jansson.h:libjansson-dev utf8proc.h:libutf8proc-dev xxhash.h:libxxhash-dev \
            zlib.h:zlib1g-dev zstd.h:libzstd-dev stb/stb_truetype.h:libstb-dev archive.h:libarchive-dev \
            snappy-c.h:libsnappy-dev lz4frame.h:liblz4-dev brotli/decode.h:libbrotli-dev
        need_headers curl/curl.h:libcurl4-openssl-dev openssl/evp.h:libssl-dev
        [ -f "${FONT:-/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf}" ] || echo fonts-dejavu-core
        ;;
    test)
        need_command "$cxx" g++
        need_headers cmocka.h:libcmocka-dev
        need_sanitizers
        # The tests run the commands that error messages suggest, and pack their inputs.
        for tool in jq bzip2 lz4 zip; do
            need_command "$tool" "$tool"
        done
        need_command xz xz-utils
        need_command xmllint libxml2-utils
        need_command mpirun openmpi-bin
        mpicc -include mpi.h -E -x c /dev/null >/dev/null 2>&1 || echo libopenmpi-dev
        ;;
    card)
        need_headers cmocka.h:libcmocka-dev
        ;;
    dist)
        need_command python3 python3
        need_static_library liblzma.a liblzma-dev
        need_static_library libbz2.a libbz2-dev
        need_static_library libnettle.a nettle-dev
        ;;
    slurm)
        need_command slurmctld slurmctld
        need_command slurmd slurmd
        need_command srun slurm-client
        need_command munged munge
        need_command ip iproute2
        ;;
    shells)
        need_command zsh zsh
        need_command fish fish
        need_command groff groff-base
        ;;
    debootstrap)
        need_command debootstrap debootstrap
        ;;
    lint)
        for tool in clang-format clang-tidy shellcheck; do
            need_command "$tool" "$tool"
        done
        ;;
    python)
        python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv
        ;;
    history)
        need_command git git
        ;;
    fuzz)
        need_command clang clang
        echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' |
            clang -fsanitize=fuzzer,address -x c - -o /dev/null 2>/dev/null || echo libclang-rt-dev
        ;;
    download)
        need_command curl curl
        need_command unzip unzip
        need_command openssl openssl
        ;;
    converters)
        # `make parity` runs the commands that refusals of other formats suggest.
        for tool in pandoc git git-lfs git-annex; do
            need_command "$tool" "$tool"
        done
        need_command 7z p7zip-full
        need_command pdftotext poppler-utils
        need_command ps2ascii ghostscript
        ;;
    simulator)
        need_command "$cxx" g++
        need_command python3 python3
        need_command ip iproute2
        need_headers lz4.h:liblz4-dev zstd.h:libzstd-dev
        ;;
    esac
}

for purpose; do
    case " $purposes " in
    *" $purpose "*) ;;
    *) echo "'$purpose' is none of $(echo "$purposes" | sed 's/ /, /g')." >&2 && exit 1 ;;
    esac
done
for purpose; do
    missing_for "$purpose"
done | sort -u | xargs
