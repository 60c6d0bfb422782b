/* stream.h: what the stand-ins for the runtime and the libraries share. */
#ifndef PRETRAIN_HARNESS_STREAM_H
#define PRETRAIN_HARNESS_STREAM_H

#include <cuda_runtime_api.h>

#include "tests/harness/sim/sim.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Queues run(a copy of `data`), or adds it to the graph that the stream is capturing. */
void sim_enqueue(cudaStream_t stream, void (*run)(const void *data), const void *data, size_t size_bytes);
cudaError_t sim_launch(cudaStream_t stream, const SimLaunch *launch, const void *arguments, size_t size_bytes);

void sim_forbid_during_capture(const char *call);
/* Faults unless the bytes lie in one live device allocation. */
void sim_require_device(const void *memory, size_t size_bytes, const char *user);

#ifdef __cplusplus
}
#endif

#endif
