/* test_nvidia_library.c: cuBLAS and NCCL are found where each installer puts them. Any small library stands in for
 * them, under a CUDA version that no machine has. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/faults/stand_in.h"
#include "tests/support/fixture.h"
#include "util/nvidia_library.h"

enum { CUDA_MAJOR = 99 };
#define FILE_NAME "libcublasLt.so.99"

static void install(const char *folder)
{
    assert_int_equal(fixture_run("mkdir -p '%s' && cp \"$STAND_IN\" '%s/" FILE_NAME "'", folder, folder).status, 0);
}

/* Opens the library while a variable names a folder under the working one. Returns its path, or else the message. */
static const char *open_with(const char *variable, const char *folder)
{
    static Error result;
    char *here = getcwd(NULL, 0), *value = memory_format("%s/%s", here, folder);
    char *before = getenv(variable) ? strdup(getenv(variable)) : NULL;
    setenv(variable, value, 1);
    void *handle = nvidia_library_open(NVIDIA_CUBLAS_LT, CUDA_MAJOR, &result);
    if (handle) {
        char *path = nvidia_library_path(handle);
        error_write(&result, ERROR_NONE, "%s", path + strlen(here) + 1);
        free(path);
        dlclose(handle);
    }
    before ? setenv(variable, before, 1) : unsetenv(variable);
    free(before);
    free(value);
    free(here);
    return result.message;
}

static void each_installer_s_layout_is_found(void **state)
{
    (void)state;
    static const struct {
        const char *variable, *value, *folder;
    } layouts[] = {
        {"VIRTUAL_ENV", "venv", "venv/lib/python3.12/site-packages/nvidia/cu13/lib"},
        {"VIRTUAL_ENV", "fedora", "fedora/lib64/python3.13/site-packages/nvidia/cublas/lib"},
        {"VIRTUAL_ENV", "my [env] {a,b} *", "my [env] {a,b} */lib/python3.12/site-packages/nvidia/cu13/lib"},
        {"CONDA_PREFIX", "conda", "conda/lib"},
        {"CONDA_PREFIX", "conda-pip", "conda-pip/lib/python3.11/site-packages/nvidia/cublas/lib"},
        {"CUDA_HOME", "toolkit", "toolkit/lib64"},
        {"CUDA_PATH", "module", "module/lib64"},
        {"NVHPC_ROOT", "sdk", "sdk/math_libs/lib64"},
        {"PATH", "notebook/bin/", "notebook/lib/python3.12/dist-packages/nvidia/cublas/lib"},
        {"HOME", "home", "home/.local/lib/python3.10/site-packages/nvidia/cu13/lib"},
    };
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        assert_contains(open_with(layouts[i].variable, layouts[i].value), "cannot load cuBLAS");
        install(layouts[i].folder);
        char *expected = memory_format("%s/" FILE_NAME, layouts[i].folder);
        assert_string_equal(open_with(layouts[i].variable, layouts[i].value), expected);
        free(expected);
    }
}

/* On a cluster, the folder above /tmp/tools belongs to everyone. */
static void the_parent_of_a_folder_on_path_is_not_searched_unless_that_is_bin(void **state)
{
    (void)state;
    install("shared/lib");
    assert_contains(open_with("PATH", "shared/tools"), "cannot load cuBLAS");
}

static void a_damaged_copy_is_named_and_a_sound_one_is_preferred(void **state)
{
    (void)state;
    assert_int_equal(fixture_run("mkdir -p env/lib64 && echo cut >env/lib64/" FILE_NAME).status, 0);
    const char *message = open_with("CONDA_PREFIX", "env");
    assert_contains(message, "env/lib64/" FILE_NAME ": file too short");
    assert_contains(message, "`pip install 'nvidia-cublas==99.*'`");
    assert_contains(message, "`conda install -c conda-forge libcublas cuda-version=99`");
    install("env/lib");
    assert_string_equal(open_with("CONDA_PREFIX", "env"), "env/lib/" FILE_NAME);
}

/* As under pipx, where the environment is never active. */
static void a_package_s_programs_take_the_wheels_of_their_own_environment(void **state)
{
    (void)state;
    static const char *const programs[] = {"env/bin/pretrain", "env/libexec/pretrain/tests/ops/test_gpu"};
    install("env/lib/python3.12/site-packages/nvidia/cu13/lib");
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        const Outcome outcome =
            fixture_run("install -D /proc/%d/exe %s && %s --open", (int)getpid(), programs[i], programs[i]);
        assert_contains(outcome.out, "env/lib/python3.12/site-packages/nvidia/cu13/lib/" FILE_NAME);
    }
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--open") == 0)
        return puts(open_with("CUDA_HOME", "none")) < 0;
    stand_in_export("STAND_IN", argv[0], "uninstalled.so");
    const struct CMUnitTest tests[] = {
        fixture_test(each_installer_s_layout_is_found),
        fixture_test(the_parent_of_a_folder_on_path_is_not_searched_unless_that_is_bin),
        fixture_test(a_damaged_copy_is_named_and_a_sound_one_is_preferred),
        fixture_test(a_package_s_programs_take_the_wheels_of_their_own_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
