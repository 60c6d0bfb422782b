#!/bin/sh
# Puts stb's headers in FOLDER/stb without root, since conda-forge has no package of them. They are the system's, or else
# those of the distribution's package. Usage: fetch-stb.sh FOLDER
set -eu

folder=${1:?name a folder}
[ ! -f "$folder/stb/stb_truetype.h" ] || exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

from=/usr/include/stb
if [ ! -f "$from/stb_truetype.h" ]; then
    # The system's package lists may be stale or absent, and only root can update them.
    set -- -qq -o "Dir::State::Lists=$work" -o "Dir::Cache=$work"
    mkdir "$work/partial"
    apt-get "$@" update >/dev/null 2>&1 || true
    (cd "$work" && apt-get "$@" download libstb-dev >/dev/null)
    dpkg-deb --extract "$work"/libstb-dev_*.deb "$work"
    from=$work$from
fi
mkdir -p "$folder/stb"
cp "$from/stb_image.h" "$from/stb_image_write.h" "$from/stb_truetype.h" "$folder/stb"
