/* blas_library.c: finding cuBLAS at run time, on the binary's rpath or the system's. */
#include "kernels/cuda/gemm/blas_library.h"

#include <dlfcn.h>
#include <stdio.h>

static bool missing(Error *error)
{
    return error_set(
        error, ERROR_SYSTEM,
        "cannot load cuBLAS %d (%s); install it (libcublas, part of the CUDA Toolkit) or add its folder to "
        "LD_LIBRARY_PATH",
        CUBLAS_VER_MAJOR, dlerror());
}

static void *open_library(const char *stem)
{
    char name[40];
    snprintf(name, sizeof name, "%s.so.%d", stem, CUBLAS_VER_MAJOR);
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

#define AND_FOUND(name) &&(library->name = dlsym(handle, #name)) != NULL

bool blas_library_open_lt(BlasLibrary *library, Error *error)
{
    void *handle = open_library("libcublasLt");
    return (handle BLAS_LT_FUNCTIONS(AND_FOUND)) || missing(error);
}

bool blas_library_open_classic(BlasLibrary *library, Error *error)
{
    void *handle = open_library("libcublas");
    return (handle BLAS_CLASSIC_FUNCTIONS(AND_FOUND)) || missing(error);
}
