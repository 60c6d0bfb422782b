/* test_packages.c: what install-packages.sh installs or advises, on a machine whose apt-get and sudo are stand-ins. */
#include "tests/build/cases.h"
#include "util/base.h"

static void root_installs_only_what_is_missing(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"machine 0 x86_64-linux-gnu; packages build && echo \"<$(cat calls)>\"", "<>"},
        {"machine 0 x86_64-linux-gnu; ! packages build card && cat calls", "Timeout=120 libcmocka-dev\n"},
        {"machine 0 x86_64-linux-gnu; ! packages cards", "'cards' is none of build, test, card, "},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void without_root_the_advice_is_a_whole_conda_environment(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"machine 1000 x86_64-linux-gnu; rm include/zlib.h; ! packages build",
         "conda create -y -p ./pretrain-env --override-channels -c conda-forge brotli gcc_linux-"},
        {"machine 1000 x86_64-linux-gnu; rm include/zlib.h font; ! packages build 2>said && grep font-ttf-dejavu said",
         " jansson libarchive libcurl libutf8proc lz4-c openssl snappy sysroot_linux-"},
        {"machine 1000 x86_64-linux-gnu; rm include/zlib.h; ! packages build", "=2.28 xxhash zlib zstd"},
        {"machine 1000 x86_64-linux-gnu; rm include/zlib.h; ! packages build 2>/dev/null && echo \"<$(cat calls)>\"",
         "<sudo -n true>"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void apt_is_not_run_for_the_compiler_of_conda(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"machine 0 x86_64-conda-linux-gnu; rm include/zlib.h; ! packages build card && test ! -s calls",
         "conda install -y -p ./env --override-channels -c conda-forge cmocka zlib\n"},
        {"machine 0 x86_64-conda-linux-gnu; rm -r include/stb; ! packages build && test ! -s calls",
         "\n    git clone --depth 1 https://github.com/nothings/stb ./env/include/stb\n"},
        {"machine 0 x86_64-conda-linux-gnu; ! packages build dist && test ! -s calls",
         "make dist NVCC=./env/bin/nvcc\n"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void what_is_too_old_is_named_with_the_fix(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"machine 0 x86_64-linux-gnu; flags='-D__GLIBC__=2 -D__GLIBC_MINOR__=17'; files include features.h; ! packages "
         "build",
         "a glibc older than 2.27"},
        {"machine 0 x86_64-linux-gnu; echo '#define JANSSON_VERSION_HEX 0x020c00' >include/jansson.h; ! packages build",
         "jansson is older than 2.13.\nThe oldest supported systems are Ubuntu 22.04 and Debian 12."},
        {"machine 0 x86_64-linux-gnu; echo '#define XXH_VERSION_NUMBER 703' >include/xxhash.h; ! packages build",
         "conda create -y"},
        {"machine 0 x86_64-linux-gnu; flags='-U__clang__ -U__GNUC__ -D__GNUC__=9'; rm include/zlib.h; ! packages build "
         "&& test ! -s calls",
         "is not gcc or clang 10 or later"},
    };
    run_cases(cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(root_installs_only_what_is_missing),
        fixture_test(without_root_the_advice_is_a_whole_conda_environment),
        fixture_test(apt_is_not_run_for_the_compiler_of_conda),
        fixture_test(what_is_too_old_is_named_with_the_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
