#!/bin/sh
# Checks the README's two commands on a system that has nothing but make, building for the CPU. It takes a quarter of an hour.
# Usage, as root from the project's root: check-bare-system.sh [SUITE [ARGUMENT...]]
# SUITE is as for minimal-root.sh. The arguments go to `make test`, such as ONLY=util. KEEP=1 keeps the root, as a failure does.
set -eu

folder=$(mktemp -d "${TMPDIR:-/tmp}/pretrain-root-XXXXXX")
trap 'echo "The root is kept in $folder." >&2' EXIT
chmod 755 "$folder"
scripts/minimal-root.sh "$folder" ${1:+"$1"}
[ $# -eq 0 ] || shift

mkdir "$folder/pretrain"
git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$folder/pretrain"

# The mounts, and any process that is left, end with the namespaces.
# shellcheck disable=SC2016 # The inner shells expand these.
unshare --mount --pid --fork sh -euc '
    root=$1
    shift
    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --rbind /dev "$root/dev"
    mount --rbind /sys "$root/sys"
    chroot "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin sh -euc "$0" sh "$@"' '
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends make >/dev/null
    cd /pretrain
    make demo
    make test "$@"' "$folder" "$@"

if [ -z "${KEEP:-}" ]; then
    trap - EXIT
    rm -rf "$folder"
fi
