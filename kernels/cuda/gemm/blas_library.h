/* blas_library.h: cuBLASLt and cuBLAS, opened when first needed so that a missing library gives a clear message, not a
 * loader error. */
#ifndef PRETRAIN_KERNELS_CUDA_BLAS_LIBRARY_H
#define PRETRAIN_KERNELS_CUDA_BLAS_LIBRARY_H

#include <cublasLt.h>
#include <cublas_v2.h>

#include "util/error.h"

#define BLAS_LT_FUNCTIONS(X)                                                                                           \
    X(cublasLtCreate)                                                                                                  \
    X(cublasLtDestroy)                                                                                                 \
    X(cublasLtMatmulDescCreate)                                                                                        \
    X(cublasLtMatmulDescDestroy)                                                                                       \
    X(cublasLtMatmulDescSetAttribute)                                                                                  \
    X(cublasLtMatrixLayoutCreate)                                                                                      \
    X(cublasLtMatrixLayoutSetAttribute)                                                                                \
    X(cublasLtMatrixLayoutDestroy)                                                                                     \
    X(cublasLtMatmulPreferenceCreate)                                                                                  \
    X(cublasLtMatmulPreferenceDestroy)                                                                                 \
    X(cublasLtMatmulPreferenceSetAttribute)                                                                            \
    X(cublasLtMatmulAlgoGetHeuristic)                                                                                  \
    X(cublasLtMatmulAlgoCheck)                                                                                         \
    X(cublasLtGetVersion)                                                                                              \
    X(cublasLtMatmul)

#define BLAS_CLASSIC_FUNCTIONS(X)                                                                                      \
    X(cublasCreate_v2)                                                                                                 \
    X(cublasDestroy_v2)                                                                                                \
    X(cublasSetStream_v2)                                                                                              \
    X(cublasSetWorkspace_v2)                                                                                           \
    X(cublasSetMathMode)                                                                                               \
    X(cublasGemmEx)

typedef struct {
#define BLAS_POINTER(name) __typeof__(name) *(name);
    BLAS_LT_FUNCTIONS(BLAS_POINTER)
    BLAS_CLASSIC_FUNCTIONS(BLAS_POINTER)
#undef BLAS_POINTER
} BlasLibrary;

/* Each fills its own part of the table. The libraries stay open until the process ends. */
bool blas_library_open_lt(BlasLibrary *library, Error *error);
bool blas_library_open_classic(BlasLibrary *library, Error *error);

#endif
