/* cuda_profiler_api.h: stands in for the CUDA Toolkit's header of that name. */
#ifndef PRETRAIN_HARNESS_CUDA_PROFILER_API_H
#define PRETRAIN_HARNESS_CUDA_PROFILER_API_H

#include "cuda_runtime_api.h"

cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);

#endif
