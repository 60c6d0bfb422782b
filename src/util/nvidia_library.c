/* nvidia_library.c: a prefix is a folder with bin and lib in it, such as a Python or conda environment or a toolkit.
 * The search never leaves a prefix, since the folder above it may be one that others can write to. */
#include "util/nvidia_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/base.h"
#include "util/folder.h"
#include "util/memory.h"

#define SITE_PACKAGES "lib*/python3*/*-packages"
/* `pip install --target` puts bin beside the packages. */
#define OWN_WHEELS "{" SITE_PACKAGES ",.}/pretrain-*.dist-info/../nvidia/*/lib"
/* The last two are the HPC SDK's. */
#define LIBRARY_FOLDERS "{" SITE_PACKAGES "/nvidia/*/lib,nvidia/*/lib,lib64,lib,math_libs/lib64,comm_libs/nccl/lib}"
#define USUAL_PREFIXES "{/usr/local/cuda,/usr/local/cuda-*,/opt/cuda,/opt/nvidia/hpc_sdk/*/*}"

typedef struct {
    char file[32];
    void *handle;
    char cause[512];
} Search;

/* Why a file that exists did not load says more than that the loader found none. */
static void try_file(Search *search, const char *path)
{
    if (search->handle)
        return;
    search->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!search->handle && (!*search->cause || strchr(path, '/')))
        snprintf(search->cause, sizeof search->cause, "%s", dlerror());
}

/* `prefix` is taken as it is, and `folders` is a pattern. */
static void try_under(Search *search, const char *prefix, const char *folders)
{
    if (search->handle || !prefix || *prefix != '/')
        return;
    char *pattern = memory_format("%s", "");
    for (const char *at = prefix; *at; at++)
        memory_append(&pattern, strchr("*?[{\\", *at) ? "\\%c" : "%c", *at);
    memory_append(&pattern, "/%s/%s", folders, search->file);
    glob_t found = {0};
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            try_file(search, found.gl_pathv[i]);
    globfree(&found);
    free(pattern);
}

static PathList folders_in(const char *variable)
{
    PathList folders = {0};
    const char *value = getenv(variable);
    char *copy = memory_format("%s", value ? value : ""), *rest = copy;
    for (const char *folder; (folder = strtok_r(rest, ":", &rest));)
        path_list_add(&folders, folder);
    free(copy);
    return folders;
}

static bool is_on_library_path(const char *file)
{
    PathList folders = folders_in("LD_LIBRARY_PATH");
    bool found = false;
    for (int i = 0; i < folders.count; i++)
        found = found || folder_holds(folders.paths[i], file);
    path_list_free(&folders);
    return found;
}

/* Shortens PREFIX/bin to PREFIX. Any other folder belongs to no prefix. */
static const char *prefix_of(char *folder)
{
    return strcmp(basename(folder), "bin") == 0 ? dirname(folder) : NULL;
}

/* A package's tests of the card lie deeper than its binary, and must take the same libraries. */
static const char *prefix_of_program(char *program)
{
    char *below = strstr(program, "/libexec/pretrain/tests/");
    if (!below)
        return prefix_of(dirname(program));
    below[1] = '\0';
    return program;
}

static void try_prefixes(Search *search, const char *own_prefix)
{
    static const char *const variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH", "NVHPC_ROOT"};
    try_under(search, own_prefix, LIBRARY_FOLDERS);
    for (int i = 0; i < COUNT_OF(variables); i++)
        try_under(search, getenv(variables[i]), LIBRARY_FOLDERS);
    PathList path = folders_in("PATH");
    for (int i = 0; i < path.count; i++)
        try_under(search, prefix_of(path.paths[i]), LIBRARY_FOLDERS);
    path_list_free(&path);
    try_under(search, getenv("HOME"), ".local/" LIBRARY_FOLDERS);
    try_under(search, "/", USUAL_PREFIXES "/" LIBRARY_FOLDERS);
}

static void explain(NvidiaLibrary library, int cuda_major, const char *cause, Error *error)
{
    const bool is_nccl = library == NVIDIA_NCCL;
    char *wheel = is_nccl           ? memory_format("nvidia-nccl-cu%d", cuda_major)
                  : cuda_major < 13 ? memory_format("nvidia-cublas-cu%d", cuda_major)
                                    : memory_format("'nvidia-cublas==%d.*'", cuda_major);
    error_write(error, ERROR_SYSTEM,
                "cannot load %s (%s)%s; in an active environment run `pip install %s` or `conda install -c conda-forge "
                "%s cuda-version=%d`, or add its folder to LD_LIBRARY_PATH",
                is_nccl ? "NCCL" : "cuBLAS", cause, is_nccl ? ", which several GPUs need" : "", wheel,
                is_nccl ? "nccl" : "libcublas", cuda_major);
    free(wheel);
}

void *nvidia_library_open(NvidiaLibrary library, int cuda_major, Error *error)
{
    static const char *const stems[] = {
        [NVIDIA_CUBLAS_LT] = "libcublasLt", [NVIDIA_CUBLAS] = "libcublas", [NVIDIA_NCCL] = "libnccl"};
    Search search = {0};
    snprintf(search.file, sizeof search.file, "%s.so.%d", stems[library], library == NVIDIA_NCCL ? 2 : cuda_major);
    char *program = realpath("/proc/self/exe", NULL);
    const char *own_prefix = program ? prefix_of_program(program) : NULL;
    if (!is_on_library_path(search.file))
        try_under(&search, own_prefix, OWN_WHEELS);
    try_file(&search, search.file);
    try_prefixes(&search, own_prefix);
    free(program);
    if (!search.handle)
        explain(library, cuda_major, search.cause, error);
    return search.handle;
}

char *nvidia_library_path(void *handle)
{
    struct link_map *map = NULL;
    char *path = dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map) == 0 ? realpath(map->l_name, NULL) : NULL;
    return path ? path : memory_format("a file that is gone");
}
