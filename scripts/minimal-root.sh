#!/bin/sh
# Makes the smallest system that debootstrap can in FOLDER, to try the project with chroot where nothing else is installed.
# Usage, as root: minimal-root.sh FOLDER [SUITE]. SUITE is a release of this machine's distribution, by default the one that it
# runs, and comes from the mirror that its apt uses. Nothing is mounted, so `rm -rf FOLDER` removes it all.
set -eu

fail() {
    echo "minimal-root.sh: $1" >&2
    exit 1
}

[ $# -eq 1 ] || [ $# -eq 2 ] || fail "the arguments are FOLDER [SUITE]."
[ "$(id -u)" -eq 0 ] || fail "debootstrap needs root; run this with sudo."
folder=$1
[ -z "$(ls -A "$folder" 2>/dev/null)" ] || fail "$folder is not empty; name a new folder."
command -v debootstrap >/dev/null || "$(dirname "$0")/install-packages.sh" debootstrap

# shellcheck disable=SC1091 # The system's own file.
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
# Prints a field of the sources that apt has for the distribution itself, and not for a third party.
sources() {
    apt-get indextargets --format "\$($1)" "Release: $release" "Origin: $(sed -n 's/^NAME="\([A-Za-z]*\).*/\1/p' /etc/os-release)" | sort -u
}
[ -n "$(sources REPO_URI)" ] || apt-get update -qq
mirror=$(sources REPO_URI | head -n 1)
[ -n "$mirror" ] || fail "apt has no mirror for $release; add one to /etc/apt/sources.list."

log=$(mktemp)
trap 'rm -f "$log"' EXIT
# The mounts that debootstrap makes end with its namespace, even if it is killed.
unshare --mount debootstrap --variant=minbase --components="$(sources COMPONENT | paste -sd ,)" "${2:-$release}" "$folder" "$mirror" \
    >"$log" 2>&1 || { tail -n 20 "$log" >&2 && fail "debootstrap failed."; }

# The new system's apt reaches the mirror as this one's does, and starts no service.
cp /etc/hosts "$folder/etc/hosts"
apt-config dump Acquire | grep -iE '::(Proxy|Check-)' >"$folder/etc/apt/apt.conf.d/99host" || true
printf '#!/bin/sh\nexit 101\n' >"$folder/usr/sbin/policy-rc.d"
chmod +x "$folder/usr/sbin/policy-rc.d"
