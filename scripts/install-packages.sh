#!/bin/sh
# Installs the system packages that are missing for some purposes, on Debian and Ubuntu. Elsewhere, without root, or for conda's
# compiler, it gives the command that gets them from conda-forge. It also refuses a compiler or a library that is too old.
# Usage: install-packages.sh PURPOSE...   Reads FETCHED_HEADERS, and the variables of missing-packages.sh.
set -eu

here=$(dirname "$0")
cc=${CC:-cc}
cxx=${CXX:-g++}

give_up() {
    printf '%s\n' "$@" >&2
    exit 1
}

refuse_old() {
    old=$("$here/old-packages.sh" "$@")
    [ -z "$old" ] || give_up "$old" "The oldest supported systems are Ubuntu 22.04 and Debian 12." \
        "Name newer compilers with CC= and CXX=, or get compilers and libraries from conda-forge, which needs no root:$(
            "$here/conda-advice.sh" '' "$packages" "$@")"
}

# Ends the script, with the reason $1 why apt cannot help. stb alone is no cause to fail.
do_without_apt() {
    reason=$1
    shift
    case $packages in
    *libstb-dev*) ! "$here/fetch-stb.sh" "${FETCHED_HEADERS:-}" 2>/dev/null || packages=$("$here/missing-packages.sh" "$@") ;;
    esac
    [ -n "$packages" ] || exit 0
    give_up "Some packages are missing. Debian calls them: $packages" "$reason$(
        "$here/conda-advice.sh" "$environment" "$packages" "$@")"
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

# The compiler's environment, if it is conda's.
environment=
case $($cc -dumpmachine 2>/dev/null) in
*-conda*) environment=$(dirname "$(dirname "$(command -v "${cc##* }" || command -v "${cc%% *}")")") ;;
esac

case "${environment:+conda} $* " in
conda*" dist "*)
    give_up "Packages are linked with Debian's or Ubuntu's static libraries, which conda's compiler does not see." \
        "Deactivate $environment. To use its CUDA toolkit, then run: make dist NVCC=$environment/bin/nvcc"
    ;;
esac

packages=$("$here/missing-packages.sh" "$@")
refuse_old "$@"
[ -n "$packages" ] || exit 0

if [ -n "$environment" ]; then
    for package in $packages; do
        if [ -n "$("$here/conda-name.sh" "$package")" ] || [ "$package" = libstb-dev ]; then
            do_without_apt "CC is conda's compiler, which does not see the system's libraries. Install them in its environment:" "$@"
        fi
    done
fi
command -v apt-get >/dev/null ||
    do_without_apt "Install your system's equivalents, or get them from conda-forge, which needs no root:" "$@"

no_root="An administrator can install them with apt-get. Without root, get them from conda-forge:"
sudo=
if [ "$(id -u)" -ne 0 ]; then
    command -v sudo >/dev/null || do_without_apt "There is no sudo. $no_root" "$@"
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

packages=$("$here/missing-packages.sh" "$@")
[ -z "$packages" ] || give_up "CC=$cc and CXX=$cxx still lack what these packages provide: $packages" \
    "Check CC, CXX and CFLAGS, or unset them to use the system's compiler."
refuse_old "$@"
