/* test_makefile.c: the variables that make takes from the environment, and what `make clean` removes. */
#include "tests/build/cases.h"
#include "util/base.h"

static void variables_meant_for_other_builds_are_ignored(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"environment=BUILD=x86_64-conda-linux-gnu; value LIBRARY NVCC=", "build/libpretrain.a\n"},
        {"environment=BUILD=aarch64-conda_cos7-linux-gnu; value LIBRARY NVCC=", "build/libpretrain.a\n"},
        {"environment=\"CC=/sdk/bin/nvc CXX=/sdk/bin/nvc++\"; echo \"<$(value CC NVCC=) $(value CXX NVCC=)>\"",
         "<cc g++>"},
        {"environment=\"CPPFLAGS=-DNDEBUG\"; ! value C_FLAGS NVCC= | grep NDEBUG && value C_FLAGS NVCC= "
         "CFLAGS=-DNDEBUG",
         "-DNDEBUG"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void deliberate_variables_are_kept(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"environment=BUILD=my-conda-build; value LIBRARY NVCC=", "my-conda-build/libpretrain.a"},
        {"value LIBRARY NVCC= BUILD=x86_64-conda-linux-gnu", "x86_64-conda-linux-gnu/libpretrain.a"},
        {"value LIBRARY NVCC= HOME=/home/user 'BUILD=~/out'", "/home/user/out/libpretrain.a"},
        {"environment=CPPFLAGS=-I/opt/include; mk -n NVCC= BUILD=$here/out $here/out/src/util/file.o | grep file.c",
         "-I/opt/include"},
        {"! mk NVCC= -n clean 'BUILD=a b' && ! mk NVCC= -n clean BUILD=", "Name one folder"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void a_bare_system_gets_every_instruction_set(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"program bin/uname 'echo x86_64'; value SIMD_VARIANTS NVCC= CC=not-installed", "portable avx2 avx512"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void clean_removes_only_a_folder_that_make_created(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"mk NVCC= build-folder && files . out/tests/a.log binary && mk NVCC= clean && echo \"<$(ls -A)>\"", "<>"},
        {"files out notes src/a.o && mk NVCC= build-folder && files out c.flags src/util/file.o && mk NVCC= clean && "
         "find out -type f -name \"[a-z]*\" | sort",
         "from it.\nout/notes\nout/src/a.o\n"},
        {"mkdir out && mk NVCC= build-folder && mk NVCC= clean && test -d out", "make did not create ./out"},
        {"files out notes embedded.c && mk NVCC= clean && ls out", "left as it is.\nembedded.c\nnotes\n"},
        {"files binary notes && ! mk NVCC= clean && ls binary", "\nnotes\n"},
        {"mk NVCC= -n $here/out/embedded.c | head -n 1", "build-folder.sh create"},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void the_default_folder_is_known_without_a_record(void **state)
{
    (void)state;
    const BuildCase cases[] = {
        {"files build c.flags a.o && \"$PRETRAIN_SOURCE/scripts/build-folder.sh\" remove build && echo \"<$(ls)>\"",
         "<>"},
        {"script=$PRETRAIN_SOURCE/scripts/build-folder.sh; \"$script\" create build/cpu && \"$script\" remove build && "
         "echo \"<$(ls)>\"",
         "<>"},
        {"script=$PRETRAIN_SOURCE/scripts/build-folder.sh; files build notes; \"$script\" create build && files build "
         "c.flags && \"$script\" remove build c.flags && ls build",
         "from it.\nnotes\n"},
    };
    run_cases(cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(variables_meant_for_other_builds_are_ignored),
        fixture_test(deliberate_variables_are_kept),
        fixture_test(a_bare_system_gets_every_instruction_set),
        fixture_test(clean_removes_only_a_folder_that_make_created),
        fixture_test(the_default_folder_is_known_without_a_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
