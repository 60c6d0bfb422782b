/* blas_library.c: the functions of cuBLAS, looked up at run time. */
#include "kernels/cuda/gemm/blas_library.h"

#include <dlfcn.h>

#include "util/nvidia_library.h"

static bool lacks_function(Error *error)
{
    return error_set(error, ERROR_SYSTEM,
                     "cannot load cuBLAS (%s); upgrade it, or add a newer one's folder to LD_LIBRARY_PATH", dlerror());
}

#define AND_FOUND(name) &&(library->name = dlsym(handle, #name)) != NULL

bool blas_library_open_lt(BlasLibrary *library, Error *error)
{
    void *handle = nvidia_library_open(NVIDIA_CUBLAS_LT, CUBLAS_VER_MAJOR, error);
    return handle && ((true BLAS_LT_FUNCTIONS(AND_FOUND)) || lacks_function(error));
}

bool blas_library_open_classic(BlasLibrary *library, Error *error)
{
    void *handle = nvidia_library_open(NVIDIA_CUBLAS, CUBLAS_VER_MAJOR, error);
    return handle && ((true BLAS_CLASSIC_FUNCTIONS(AND_FOUND)) || lacks_function(error));
}
