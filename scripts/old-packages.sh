#!/bin/sh
# Prints a line for each compiler or library that is there, but too old for some purposes.
# Usage: old-packages.sh PURPOSE...   Reads CC, CXX, CFLAGS and CPP_FLAGS.
set -eu

cc=${CC:-cc}
cxx=${CXX:-g++}

# A compiler that is missing says nothing.
ask() {
    # shellcheck disable=SC2086 # The compiler and its flags may hold several words.
    "$(dirname "$0")/preprocess.sh" "$1" $2 ${CPP_FLAGS:-} ${CFLAGS:-} 2>/dev/null
}

ask c "$cc" <<EOF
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
    ask c++ "$cxx" <<EOF
#if !defined __clang__ && __GNUC__ < 11
"CXX=$cxx is older than g++ 11, which the tests need."
#endif
EOF
    ;;
esac
