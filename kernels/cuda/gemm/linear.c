/* linear.c: the linear operation and its gradients, as cuBLASLt matmuls. cuBLASLt is column-major, so it sees each of
 * our tensors transposed. */
#include "kernels/cuda/runtime/state.h"

/* In the back end's precision. The caller fills in the rest. */
static Matmul matmul_of(const Gpu *gpu, const LinearOp *op, int64_t m, int64_t n, int64_t k)
{
    const Precision precision = gpu->queue.precision;
    const cudaDataType_t type = precision == PRECISION_BF16   ? CUDA_R_16BF
                                : precision == PRECISION_FP16 ? CUDA_R_16F
                                                              : CUDA_R_32F;
    return (Matmul){.m = m,
                    .n = n,
                    .k = k,
                    .op_a = CUBLAS_OP_N,
                    .op_b = CUBLAS_OP_N,
                    .a_type = type,
                    .b_type = type,
                    .d_type = type,
                    .fp16_sums = op->fp16_accumulation && precision == PRECISION_FP16};
}

/* fp8 matmuls require the TN layout: K must be contiguous in both operands. */
static void read_fp8(Matmul *matmul, const uint8_t *a, const Fp8Scale *a_scale, const uint8_t *b,
                     const Fp8Scale *b_scale, cudaDataType_t b_type)
{
    matmul->op_a = CUBLAS_OP_T;
    matmul->op_b = CUBLAS_OP_N;
    matmul->a = a;
    matmul->b = b;
    matmul->a_type = CUDA_R_8F_E4M3;
    matmul->b_type = b_type;
    matmul->a_scale = &a_scale->inverse;
    matmul->b_scale = &b_scale->inverse;
}

void gpu_linear(Backend *backend, const LinearOp *op)
{
    Gpu *gpu = (Gpu *)backend;
    const Fp8Operands *fp8 = &op->fp8;
    Matmul matmul = matmul_of(gpu, op, op->outputs, op->rows, op->inputs);
    matmul.op_a = CUBLAS_OP_T;
    matmul.a = op->weight;
    matmul.b = op->x;
    matmul.bias = op->bias;
    matmul.d = op->y;
    matmul.ldd = op->output_stride;
    if (fp8->x.values)
        read_fp8(&matmul, fp8->weight.values, fp8->weight.scale, fp8->x.values, fp8->x.scale, CUDA_R_8F_E4M3);
    gpu_matmul(gpu, &matmul);
}

/* An fp16 sum over all the rows would lose its small terms. So each chunk of rows is a separate matmul, batched as far
 * as the scratch memory allows, and the results are added to the gradient in fp32. */
static void matmul_in_chunks(Gpu *gpu, const Matmul *whole, int64_t max_chunks)
{
    const MatmulLayouts layouts = matmul_layouts(whole);
    Matmul part = *whole;
    part.d = gpu->queue.scratch;
    part.d_type = CUDA_R_16F;
    part.accumulates = false;
    for (int64_t first = 0; first < whole->k; first += part.batch * part.k) {
        part.k = min_i64(whole->k - first, OPS_FP16_CHUNK_ROWS);
        part.batch = (int32_t)min_i64((whole->k - first) / part.k, max_chunks);
        part.a = (const uint16_t *)whole->a + first * layouts.a.ld;
        part.b = (const uint16_t *)whole->b + first * layouts.b.ld;
        gpu_matmul(gpu, &part);
        launch_add_fp16_chunks(&gpu->queue, whole->d, part.d, part.batch, whole->m * whole->n);
    }
}

static void weight_gradient(Gpu *gpu, const LinearOp *op, const LinearGradients *gradients)
{
    Matmul matmul = matmul_of(gpu, op, op->inputs, op->outputs, op->rows);
    matmul.op_b = CUBLAS_OP_T;
    matmul.a = op->x;
    matmul.b = gradients->d_y;
    matmul.d = gradients->d_weight;
    matmul.d_type = CUDA_R_32F;
    matmul.accumulates = true;
    if (op->fp8.x.values) {
        uint8_t *x = gradients->scratch, *d_y = x + fp8_transposed_bytes(op->rows, op->inputs);
        launch_transpose_fp8(&gpu->queue, d_y, gradients->d_y_fp8.values, op->rows, op->outputs,
                             linear_output_stride(op));
        launch_transpose_fp8(&gpu->queue, x, op->fp8.x.values, op->rows, op->inputs, op->inputs);
        read_fp8(&matmul, x, op->fp8.x.scale, d_y, gradients->d_y_fp8.scale, CUDA_R_8F_E5M2);
        matmul.k = round_up(op->rows, FP8_WIDTH_MULTIPLE);
    } else {
        matmul.ldb = op->output_stride;
    }
    const int64_t max_chunks = QUEUE_SCRATCH_BYTES / (matmul.m * matmul.n * (int64_t)sizeof(uint16_t));
    matmul.fp16_sums &= max_chunks > 0;
    if (matmul.fp16_sums)
        matmul_in_chunks(gpu, &matmul, max_chunks);
    else
        gpu_matmul(gpu, &matmul);
}

static void input_gradient(Gpu *gpu, const LinearOp *op, const LinearGradients *gradients)
{
    Matmul matmul = matmul_of(gpu, op, op->inputs, op->rows, op->outputs);
    matmul.a = op->weight;
    matmul.b = gradients->d_y;
    matmul.ldb = op->output_stride;
    matmul.d = gradients->d_x;
    matmul.accumulates = gradients->add_to_d_x;
    if (op->fp8.x.values) {
        read_fp8(&matmul, op->fp8.transposed_weight, op->fp8.weight.scale, gradients->d_y_fp8.values,
                 gradients->d_y_fp8.scale, CUDA_R_8F_E5M2);
        matmul.lda = op->output_stride;
    }
    gpu_matmul(gpu, &matmul);
}

void gpu_linear_backward(Backend *backend, const LinearOp *op, const LinearGradients *gradients)
{
    Gpu *gpu = (Gpu *)backend;
    if (gradients->d_bias)
        launch_column_sums(&gpu->queue, gradients->d_y, op->rows, op->outputs, gradients->d_bias);
    if (gradients->d_weight)
        weight_gradient(gpu, op, gradients);
    if (gradients->d_x)
        input_gradient(gpu, op, gradients);
}
