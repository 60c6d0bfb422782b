#!/bin/sh
# Installs the system packages that are missing for some purposes, on Debian and Ubuntu. Elsewhere, without root, or for conda's
# compiler, it gives the command that gets them from conda-forge. It also refuses a compiler or a library that is too old.
# It looks for the tools and headers themselves, so a library installed by other means is left alone.
# Usage: install-packages.sh PURPOSE...   Reads CC, CXX, AR, NVCC, CFLAGS, CPP_FLAGS, FONT and FETCHED_HEADERS.
set -eu

purposes="build test card lint python simulator fuzz download converters history dist slurm shells debootstrap"
here=$(dirname "$0")
cc=${CC:-cc}
cxx=${CXX:-g++}

has() {
    command -v "${1%% *}" >/dev/null
}

# Prints the quoted lines that the compiler $1 keeps of its input, which is in language $2.
preprocess() {
    # shellcheck disable=SC2086 # The compiler and its flags may hold several words.
    $1 ${CPP_FLAGS:-} ${CFLAGS:-} -E -P -x "$2" - | sed -n 's/^"\(.*\)"$/\1/p'
}

# Each `need` prints the Debian package if the machine lacks what it provides.
need_command() {
    has "$1" || has "/usr/sbin/$1" || echo "$2"
}

# Takes HEADER:PACKAGE pairs. One run of the preprocessor answers for all of them.
need_headers() {
    if has "$cc" && [ -z "${every_header:-}" ]; then
        for pair; do
            printf '#if !__has_include(<%s>)\n"%s"\n#endif\n' "${pair%:*}" "${pair#*:}"
        done | preprocess "$cc" c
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

missing() {
    for purpose; do
        missing_for "$purpose"
    done | sort -u | xargs
}

# Prints a line for each thing that is there, but too old.
too_old() {
    ! has "$cc" || preprocess "$cc" c 2>/dev/null <<EOF
#if defined __NVCOMPILER || !defined __GNUC__ || (defined __clang__ ? __clang_major__ : __GNUC__) < 10
"CC=$cc is not gcc or clang 10 or later."
#endif
#if __has_include(<features.h>)
#include <features.h>
#if __GLIBC__ == 2 && __GLIBC_MINOR__ < 27
"CC=$cc has the headers of a glibc older than 2.27. If the system's own glibc is that old, use a container."
#endif
#endif
#if __has_include(<jansson.h>)
#include <jansson.h>
#if JANSSON_VERSION_HEX < 0x020d00
"jansson is older than 2.13."
#endif
#endif
#if __has_include(<xxhash.h>)
#include <xxhash.h>
#if XXH_VERSION_NUMBER < 800
"xxHash is older than 0.8."
#endif
#endif
#if __has_include(<zstd.h>)
#include <zstd.h>
#if ZSTD_VERSION_NUMBER < 10400
"zstd is older than 1.4."
#endif
#endif
#if __has_include(<curl/curlver.h>)
#include <curl/curlver.h>
#if LIBCURL_VERSION_NUM < 0x073e00
"libcurl is older than 7.62."
#endif
#endif
EOF
    case " $* " in
    *" test "*)
        ! has "$cxx" || preprocess "$cxx" c++ 2>/dev/null <<EOF
#if !defined __clang__ && __GNUC__ < 11
"CXX=$cxx is older than g++ 11, which the tests need."
#endif
EOF
        ;;
    esac
}

# Prints conda-forge's name for a Debian package, if it has one.
conda_name() {
    case $1 in
    gcc | binutils | libc6-dev) echo gcc_linux ;;
    g++) echo gxx_linux ;;
    libjansson-dev | libxxhash-dev | libzstd-dev | libsnappy-dev | libbrotli-dev | libcmocka-dev | libopenmpi-dev)
        echo "$1" | sed 's/^lib//; s/-dev$//'
        ;;
    libutf8proc-dev | libarchive-dev) echo "${1%-dev}" ;;
    zlib1g-dev) echo zlib ;;
    liblz4-dev | lz4) echo lz4-c ;;
    libcurl4-openssl-dev) echo libcurl ;;
    libssl-dev) echo openssl ;;
    fonts-dejavu-core) echo font-ttf-dejavu-sans-mono ;;
    xz-utils | libxml2-utils | poppler-utils | openmpi-bin | groff-base | p7zip-full) echo "${1%-*}" ;;
    python3 | python3-venv) echo python ;;
    clang-tidy) echo clang-tools ;;
    libclang-rt-dev) echo compiler-rt ;;
    jq | bzip2 | zip | unzip | zstd | curl | openssl | git | git-lfs | git-annex | pandoc | ghostscript | clang | clang-format | \
        shellcheck | zsh | fish) echo "$1" ;;
    esac
}

fetch_stb() {
    [ -n "${FETCHED_HEADERS:-}" ] &&
        { [ -f "$FETCHED_HEADERS/stb/stb_truetype.h" ] || "$here/fetch-stb.sh" "$FETCHED_HEADERS" 2>/dev/null; }
}

# Says how to get the packages from conda-forge. conda's compiler sees none of the system's libraries, so a new environment
# gets them all, with a compiler that every CUDA 12 and 13 accepts and C headers that are neither too old nor too new for them.
conda_advice() {
    prefix=$environment wanted=$packages names='' clone='' others=''
    if [ -z "$environment" ]; then
        prefix=${HOME:-$PWD}/pretrain-env
        wanted=$(every_header=yes && missing "$@")
    fi
    for package in $wanted; do
        name=$(conda_name "$package")
        names="$names $name"
        if [ "$package" = libstb-dev ]; then
            fetch_stb || [ -d "$prefix/include/stb" ] ||
                clone=" && git clone --depth 1 https://github.com/nothings/stb $prefix/include/stb"
        elif [ -z "$name" ]; then
            others="$others $package"
        fi
    done
    [ -n "$environment" ] || names="$(echo "$names" | sed 's/ g.._linux//g') gcc_linux=12 gxx_linux=12 sysroot_linux=2.28"
    # shellcheck disable=SC2086 # One word a package.
    command=$("$here/conda-command.sh" "$prefix" $names)
    case $names in
    *[a-z]*) printf '\n    %s\n' "$command$clone" ;;
    *) printf '\n    %s\n' "${clone# && }" ;;
    esac
    [ -n "$environment" ] || echo "Then run \`${command%% *} activate $prefix\`, and try again."
    has "$command" || echo "Miniforge installs conda without root."
    [ -z "$others" ] || echo "These must come from the system:$others"
    case $packages in
    *fonts-dejavu-core*) echo "Any TrueType font can stand in for fonts-dejavu-core: make FONT=FILE.ttf" ;;
    esac
}

give_up() {
    printf '%s\n' "$@" >&2
    exit 1
}

refuse_old() {
    old=$(too_old "$@")
    [ -z "$old" ] || give_up "$old" "The oldest supported systems are Ubuntu 22.04 and Debian 12." \
        "Name newer compilers with CC= and CXX=, or get compilers and libraries from conda-forge, which needs no root:$(
            environment='' && conda_advice "$@")"
}

# Ends the script, with the reason $1 why apt cannot help. stb alone is no cause to fail.
do_without_apt() {
    reason=$1
    shift
    case $packages in
    *libstb-dev*) ! fetch_stb || packages=$(missing "$@") ;;
    esac
    [ -n "$packages" ] || exit 0
    give_up "Some packages are missing. Debian calls them: $packages" "$reason$(conda_advice "$@")"
}

# Debian starts a daemon that it installs, and again at every boot. The tests start their own.
stop_new_services() {
    for package in $packages; do
        case $package in
        slurmctld | slurmd | munge)
            $sudo sh -c "PATH=\$PATH:/usr/sbin:/sbin; service $package stop; update-rc.d $package disable" >/dev/null 2>&1 || true
            ;;
        esac
    done
}

for purpose; do
    case " $purposes " in
    *" $purpose "*) ;;
    *) give_up "install-packages.sh: '$purpose' is none of $(echo "$purposes" | sed 's/ /, /g')." ;;
    esac
done

# The compiler's environment, if it is conda's.
environment=
case $($cc -dumpmachine 2>/dev/null) in
*-conda*) environment=$(dirname "$(dirname "$(command -v "${cc##* }" || command -v "${cc%% *}")")") ;;
esac

packages=$(missing "$@")
refuse_old "$@"
[ -n "$packages" ] || exit 0

if [ -n "$environment" ]; then
    for package in $packages; do
        if [ -n "$(conda_name "$package")" ] || [ "$package" = libstb-dev ]; then
            do_without_apt "CC is conda's compiler, which does not see the system's libraries. Install them in its environment:" "$@"
        fi
    done
fi
has apt-get || do_without_apt "Install your system's equivalents, or get them from conda-forge, which needs no root:" "$@"

no_root="An administrator can install them with apt-get. Without root, get them from conda-forge:"
sudo=
if [ "$(id -u)" -ne 0 ]; then
    has sudo || do_without_apt "There is no sudo. $no_root" "$@"
    if [ -t 0 ] || [ -t 2 ]; then
        sudo=sudo
        sudo -n true 2>/dev/null || echo "Some system packages are missing. If you cannot use sudo, press Ctrl-D for another way." >&2
        sudo true || do_without_apt "sudo refused. $no_root" "$@"
    else
        sudo="sudo -n"
        $sudo true 2>/dev/null || do_without_apt "sudo cannot ask for a password without a terminal. $no_root" "$@"
    fi
fi

echo "Installing missing system packages${sudo:+ with sudo}: $packages" >&2
# One unreachable third-party source fails the update, and should not stop the installation.
$sudo apt-get update -qq || true
status=0
# shellcheck disable=SC2086 # One word a package.
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    -o DPkg::Lock::Timeout=120 $packages >/dev/null || status=$?
stop_new_services
[ "$status" -eq 0 ] || do_without_apt "apt-get failed to install them. They can also come from conda-forge:" "$@"

packages=$(missing "$@")
[ -z "$packages" ] || give_up "CC=$cc and CXX=$cxx still lack what these packages provide: $packages" \
    "Check CC, CXX and CFLAGS, or unset them to use the system's compiler."
refuse_old "$@"
