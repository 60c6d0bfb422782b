/* nvidia_library.h: finding cuBLAS and NCCL wherever they were installed: by pip, by conda or with a toolkit. */
#ifndef PRETRAIN_UTIL_NVIDIA_LIBRARY_H
#define PRETRAIN_UTIL_NVIDIA_LIBRARY_H

#include "util/error.h"

typedef enum { NVIDIA_CUBLAS_LT, NVIDIA_CUBLAS, NVIDIA_NCCL } NvidiaLibrary;

/* Returns dlopen's handle, or NULL with an error that says how to install the library. It takes the first that loads:
 *
 *   1. from LD_LIBRARY_PATH;
 *   2. from the wheels beside ours, if pip installed this binary;
 *   3. from the toolkit that built this binary, or the system's folders;
 *   4. from this binary's own prefix, the active environment, a named toolkit, those on PATH, or the usual places. */
void *nvidia_library_open(NvidiaLibrary library, int cuda_major, Error *error);

/* The file behind a handle, with links resolved. The caller frees it. */
char *nvidia_library_path(void *handle);

#endif
