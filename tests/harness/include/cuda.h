/* cuda.h: declares what the Hopper kernels use beyond the other stand-ins, so that the linter can read them without a
 * toolkit. Nothing here runs, and their inline PTX is dropped. */
#ifndef PRETRAIN_HARNESS_CUDA_H
#define PRETRAIN_HARNESS_CUDA_H

#include <stdint.h>

#include "kernels/cuda/common/ptx.cuh"

#define asm
#define volatile(...)
#define __grid_constant__
#define __cluster_dims__(...)

using cuuint32_t = uint32_t;
using cuuint64_t = uint64_t;

struct CUtensorMap {
    uint64_t opaque[16];
};

enum CUresult { CUDA_SUCCESS };
enum {
    CU_TENSOR_MAP_DATA_TYPE_UINT8,
    CU_TENSOR_MAP_DATA_TYPE_UINT16,
    CU_TENSOR_MAP_INTERLEAVE_NONE,
    CU_TENSOR_MAP_SWIZZLE_128B,
    CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    cudaEnableDefault
};
constexpr cudaError_t cudaErrorInvalidValue = (cudaError_t)1;

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, int type, cuuint32_t rank, void *tensor, const cuuint64_t *sizes,
                                const cuuint64_t *strides, const cuuint32_t *box, const cuuint32_t *steps,
                                int interleave, int swizzle, int promotion, int fill);
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version, int flags,
                                             void *status);
uint32_t shared_address(const void *shared);
uint32_t __funnelshift_lc(uint32_t low, uint32_t high, uint32_t shift);
int min(int a, int b);
int max(int a, int b);
void __trap();

#endif
