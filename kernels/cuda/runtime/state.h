/* state.h: the CUDA back end's own state, shared by its C files. */
#ifndef PRETRAIN_KERNELS_CUDA_STATE_H
#define PRETRAIN_KERNELS_CUDA_STATE_H

#include "kernels/cuda/gemm/blas_library.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/trials.h"

enum { UPLOAD_SLOTS = 8, UPLOAD_SLOT_BYTES = 2 << 20, GPU_FULL_ALIGNMENT = 256 };

/* A pointer's alignment in bytes, capped at the largest that matters to cuBLASLt. */
static inline uint32_t gpu_alignment(const void *pointer)
{
    const uint32_t bits = (uint32_t)(uintptr_t)pointer | GPU_FULL_ALIGNMENT;
    return bits & -bits;
}

typedef struct {
    BlasLibrary library;
    cublasLtHandle_t lt;
    cublasHandle_t classic; /* for cublasGemmEx; created on first use */
    void *workspace;
    size_t workspace_bytes;
} Blas;

/* d (m x n) = op(a) (m x k) op(b) (k x n) + bias, or += without a bias. All are column-major. */
typedef struct {
    int64_t m, n, k;
    cublasOperation_t op_a, op_b;
    const void *a, *b, *bias;
    void *d;
    cudaDataType_t a_type, b_type, d_type;
    bool accumulates;
    bool fp16_sums;
    int32_t batch;                  /* strided batch of contiguous matrices; 0 means 1 */
    const float *a_scale, *b_scale; /* in device memory: what an fp8 operand is multiplied by */
    int32_t lda, ldb, ldd;          /* leading dimensions: the distances between stored columns; 0 means dense */
} Matmul;

/* How one of a matmul's matrices lies in memory. */
typedef struct {
    int64_t rows, columns, ld;
} MatrixLayout;

static inline MatrixLayout matrix_layout(cublasOperation_t op, int64_t rows, int64_t columns, int64_t ld)
{
    const int64_t stored_rows = op == CUBLAS_OP_N ? rows : columns;
    return (MatrixLayout){stored_rows, op == CUBLAS_OP_N ? columns : rows, ld ? ld : stored_rows};
}

/* With the gaps. It is also the distance between the matrices of a batch. */
static inline int64_t layout_elements(MatrixLayout layout)
{
    return layout.columns * layout.ld;
}

typedef struct {
    MatrixLayout a, b, d;
} MatmulLayouts;

static inline MatmulLayouts matmul_layouts(const Matmul *matmul)
{
    return (MatmulLayouts){matrix_layout(matmul->op_a, matmul->m, matmul->k, matmul->lda),
                           matrix_layout(matmul->op_b, matmul->k, matmul->n, matmul->ldb),
                           matrix_layout(CUBLAS_OP_N, matmul->m, matmul->n, matmul->ldd)};
}

typedef struct Allocation Allocation;

typedef struct {
    cudaEvent_t start, stop;
    double *seconds;
} Timer;

typedef struct {
    void *memory; /* pinned */
    cudaStream_t stream;
    cudaEvent_t ready, copied;
} Snapshots;

typedef struct {
    Backend backend;
    Queue queue;
    Error failure; /* sticky: a library's error, or the message for the queue's status */
    Blas blas;
    Kernels kernels;
    const char *only_variant;
    Choice choices[MAX_SITES];
    int choice_count;
    Site *dry_run_sites; /* NULL outside a dry run */
    int dry_run_count;
    bool use_graphs;
    Graph *graphs;

    Allocation *allocations;
    int64_t held_bytes, peak_bytes;

    /* Ring buffers of pinned memory. A slot's event tells when the device has finished with it. */
    char *upload_slots, *fetch_slots;
    cudaEvent_t upload_events[UPLOAD_SLOTS], fetch_events[OPS_MAX_FETCHES];
    int64_t uploads, fetches_begun, fetches_ended;

    Snapshots snapshots;

    Timer *timers; /* kept for reuse; the first `timers_running` await collection */
    int timer_count, timers_running;
} Gpu;

/* Makes a CUDA call unless something has failed already. True if nothing has failed afterwards. */
#define GPU_CALL(gpu, function, ...)                                                                                   \
    ((gpu)->queue.status == cudaSuccess && queue_check(&(gpu)->queue, function(__VA_ARGS__), #function))

/* runtime.c: fills in backend.runtime except `close`, and creates the stream and the ring buffers. */
void gpu_runtime_open(Gpu *gpu);
void gpu_runtime_close(Gpu *gpu);
/* True while nothing has failed; otherwise copies the failure to `error`. */
bool gpu_check(Gpu *gpu, Error *error);
/* Stops the queue, after gpu->failure has been written. */
void gpu_halt(Gpu *gpu);

/* profiling.c: adds the calls for profilers and timers to backend.runtime. */
void gpu_profiling_open(Gpu *gpu);
void gpu_profiling_close(Gpu *gpu);
/* Call this once the stream is idle. */
void gpu_collect_timers(Gpu *gpu);

/* snapshot.c: adds its calls to backend.runtime. */
void gpu_snapshots_open(Gpu *gpu);
void gpu_snapshots_close(Gpu *gpu);

/* dispatch.c: the table of operations, which dispatches each to the baseline or to a variant. */
extern const Ops gpu_ops;

/* blas.c */
bool gpu_blas_open(Gpu *gpu, Error *error);
void gpu_blas_close(Gpu *gpu);
void gpu_matmul(Gpu *gpu, const Matmul *matmul);
/* Adds the algorithms that the heuristic ranks after its first to the site's candidates. */
void gpu_list_algorithms(Gpu *gpu, const Matmul *matmul, Site *site);

/* linear.c */
void gpu_linear(Backend *backend, const LinearOp *op);
void gpu_linear_backward(Backend *backend, const LinearOp *op, const LinearGradients *gradients);

/* self_check.c: sets has_faulty_kernel, with a warning, if flash attention disagrees with plain attention on this card.
 */
bool gpu_check_flash_attention(Gpu *gpu, int head_size, bool rotary, Error *error);

#endif
