/* faulty_kernels.cu: a kernel that traps, and one that never ends. */
#include "kernels/cuda/common/launch.cuh"

static __global__ void trapping_kernel()
{
    __trap();
}

static __global__ void hanging_kernel(volatile int32_t *counter)
{
    for (*counter = 0; *counter % 2 == 0;)
        *counter = (*counter + 2) % 1024;
}

extern "C" void launch_trap(Queue *queue, const NormOp *)
{
    launch(queue, trapping_kernel, 1, 1, 0);
}

extern "C" void launch_hang(Queue *queue, const NormOp *)
{
    launch(queue, hanging_kernel, 1, 1, 0, (int32_t *)queue->scratch);
}
