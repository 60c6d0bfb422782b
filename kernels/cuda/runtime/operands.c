/* operands.c: replaces each pointer in a recorded call with a new tensor of the same alignment. */
#include "kernels/cuda/runtime/operands.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/rotary.h"
#include "util/memory.h"

enum { MAX_TENSORS = 32, VECTOR_BYTES = 16 };

/* Relative errors. Two correct kernels differ by about 0.003 in bf16, and by 0.03 after rounding to fp8. */
static const double fp32_tolerance = 1e-4, matmul_tolerance = 0.01, tolerance = 0.02, fp8_tolerance = 0.08;

typedef enum { ROLE_INPUT, ROLE_RESULT, ROLE_PRIVATE } Role;

typedef struct {
    void *field; /* the member of the call that points to this tensor */
    Role role;
    TypedTensor view; /* count and type only; `values` is unset */
    float stddev;
    char *memory[2]; /* the second holds the baseline's result */
    uintptr_t offset;
} Tensor;

/* Inputs that cannot be random. */
typedef struct {
    Fp8Scale scale;
    float rotary[];
} Constants;

struct Operands {
    Gpu *gpu;
    Family family;
    Call call;
    int64_t size; /* Site.size: the number of rows, except for a matmul */
    Tensor tensors[MAX_TENSORS];
    int count;
    DType type; /* of the back end's precision */
    Constants *constants;
    bool out_of_memory;
};

static void *allocate(Operands *operands, int64_t size_bytes)
{
    Backend *backend = &operands->gpu->backend;
    void *memory = backend->runtime.allocate(backend, size_bytes, &(Error){0});
    operands->out_of_memory |= !memory;
    return memory;
}

/* `field` points to a pointer, and nothing is made for one that is NULL. */
static void replace(Operands *operands, void *field, Role role, DType type, int64_t count, double stddev)
{
    uintptr_t address = 0;
    memcpy(&address, field, sizeof address);
    if (!address)
        return;
    /* Only a scalar, such as an amax, can be at an address that is not a multiple of 16. */
    const uintptr_t offset = address % GPU_FULL_ALIGNMENT - address % VECTOR_BYTES;
    Tensor *tensor = &operands->tensors[operands->count++];
    *tensor = (Tensor){field, role, {NULL, round_up(count, 8), type}, (float)stddev, .offset = offset};
    for (int i = 0; i < (role == ROLE_RESULT ? 2 : 1); i++)
        tensor->memory[i] = allocate(operands, tensor->view.count * dtype_bytes(type) + GPU_FULL_ALIGNMENT);
}

static void replace_tensor(Operands *operands, void *field, Role role, int64_t count)
{
    replace(operands, field, role, operands->type, count, 1);
}

static void replace_floats(Operands *operands, void *field, Role role, int64_t count)
{
    replace(operands, field, role, DTYPE_FP32, count, 1);
}

static void replace_copy(Operands *operands, Fp8Copy *copy, Role role, DType type, int64_t count, double stddev)
{
    if (!copy->values)
        return;
    replace(operands, &copy->values, role, type, count, stddev);
    replace(operands, &copy->amax, role, DTYPE_FP32, 1, 0);
    copy->scale = &operands->constants->scale;
}

/* A tensor that may be left unwritten if it has a copy. */
static void replace_either(Operands *operands, void *field, Fp8Copy *copy, DType type, int64_t count)
{
    replace_tensor(operands, field, copy->values ? ROLE_PRIVATE : ROLE_RESULT, count);
    replace_copy(operands, copy, ROLE_RESULT, type, count, 1);
}

static void replace_norm(Operands *operands, NormOp *op, NormGradients *gradients, const Batch *batch)
{
    const int64_t count = op->rows * op->width;
    op->dropout.header = batch->header;
    op->row_tokens = op->row_tokens ? batch->slot_tokens : NULL;
    replace_tensor(operands, &op->x, ROLE_RESULT, count);
    replace_tensor(operands, &op->residual, ROLE_INPUT, count);
    replace_floats(operands, &op->bias, ROLE_INPUT, op->width);
    replace_floats(operands, &op->gamma, ROLE_INPUT, op->width);
    replace_floats(operands, &op->beta, ROLE_INPUT, op->width);
    replace_tensor(operands, &op->y, ROLE_RESULT, count);
    replace_copy(operands, &op->y_fp8, ROLE_RESULT, DTYPE_E4M3, count, 1);
    replace_floats(operands, &op->mean, ROLE_PRIVATE, op->rows);
    replace_floats(operands, &op->rstd, ROLE_PRIVATE, op->rows);
    replace_tensor(operands, &gradients->d_y, ROLE_RESULT, count);
    replace_tensor(operands, &gradients->d_sum, ROLE_INPUT, count);
    replace_either(operands, &gradients->d_x, &gradients->d_x_fp8, DTYPE_E5M2, count);
    replace_floats(operands, &gradients->d_gamma, ROLE_RESULT, op->width);
    replace_floats(operands, &gradients->d_beta, ROLE_RESULT, op->width);
    replace_floats(operands, &gradients->d_bias, ROLE_RESULT, op->width);
}

static void replace_attention(Operands *operands, AttentionOp *op, AttentionGradients *gradients, const Batch *batch)
{
    const int32_t width = op->heads * op->head_size;
    const int64_t tokens = (int64_t)op->rows * op->seq_len, count = tokens * width;
    op->dropout.header = batch->header;
    op->spans = batch->spans;
    op->wanted = op->wanted ? batch->token_slots : NULL;
    op->rotary = op->rotary ? operands->constants->rotary : NULL;
    replace_tensor(operands, &op->qkv, ROLE_INPUT, 3 * count);
    replace_tensor(operands, &op->y, ROLE_RESULT, count);
    replace_copy(operands, &op->y_fp8, ROLE_RESULT, DTYPE_E4M3, count, 1);
    replace_floats(operands, &op->log_sums, ROLE_PRIVATE, tokens * op->heads);
    replace_floats(operands, &op->keep_bits, ROLE_PRIVATE,
                   attention_keep_bits_bytes(op->rows, op->seq_len, op->heads) / 4);
    replace_floats(operands, &op->unfinished_sums, ROLE_PRIVATE,
                   attention_unfinished_sums_bytes(op->rows, op->seq_len, width) / 4);
    replace_tensor(operands, &gradients->d_y, ROLE_INPUT, count);
    replace_either(operands, &gradients->d_qkv, &gradients->d_qkv_fp8, DTYPE_E5M2, 3 * count);
    replace_floats(operands, &gradients->scratch, ROLE_PRIVATE, tokens * op->heads);
    replace_floats(operands, &gradients->d_bias, ROLE_RESULT, 3 * (int64_t)width);
}

/* The standard deviation for both operands of a matmul that gives results of magnitude about 1. */
static double stddev_for(int64_t terms)
{
    return pow((double)terms, -0.25);
}

static void replace_linear_activation(Operands *operands, LinearActivationOp *op, LinearActivationGradients *gradients)
{
    LinearOp *linear = &op->linear, *next = &gradients->next;
    const int64_t narrow = linear->rows * linear->inputs, wide = linear->rows * linear->outputs;
    const int64_t weights = (int64_t)linear->inputs * linear->outputs;
    const double stddev = stddev_for(linear->inputs);
    replace(operands, &linear->x, ROLE_INPUT, operands->type, narrow, stddev);
    replace(operands, &linear->weight, ROLE_INPUT, operands->type, weights, stddev);
    replace_copy(operands, &linear->fp8.x, ROLE_INPUT, DTYPE_E4M3, narrow, stddev);
    replace_copy(operands, &linear->fp8.weight, ROLE_INPUT, DTYPE_E4M3, weights, stddev);
    replace_tensor(operands, &linear->y, ROLE_PRIVATE, wide);
    replace_floats(operands, &op->activation.bias, ROLE_INPUT, linear->outputs);
    replace_either(operands, &op->activation.y, &op->activation.y_fp8, DTYPE_E4M3, wide);

    next->fp8.weight.scale = linear->fp8.weight.scale;
    replace(operands, &next->weight, ROLE_INPUT, operands->type, weights, stddev);
    replace(operands, &next->fp8.transposed_weight, ROLE_INPUT, DTYPE_E4M3, weights, stddev);
    replace(operands, &gradients->d_z, ROLE_INPUT, operands->type, narrow, stddev);
    replace_copy(operands, &gradients->d_z_fp8, ROLE_INPUT, DTYPE_E5M2, narrow, stddev);
    replace_either(operands, &gradients->activation.d_y, &gradients->activation.d_x_fp8, DTYPE_E5M2, wide);
    replace_floats(operands, &gradients->activation.d_bias, ROLE_RESULT, linear->outputs);
}

static DType dtype_of(cudaDataType_t type)
{
    return type == CUDA_R_32F       ? DTYPE_FP32
           : type == CUDA_R_16BF    ? DTYPE_BF16
           : type == CUDA_R_16F     ? DTYPE_FP16
           : type == CUDA_R_8F_E4M3 ? DTYPE_E4M3
                                    : DTYPE_E5M2;
}

static void replace_matmul(Operands *operands, Matmul *matmul)
{
    const int64_t batch = max_i64(matmul->batch, 1), m = matmul->m, k = matmul->k;
    const MatmulLayouts layouts = matmul_layouts(matmul);
    replace(operands, &matmul->a, ROLE_INPUT, dtype_of(matmul->a_type), batch * layout_elements(layouts.a),
            stddev_for(k));
    replace(operands, &matmul->b, ROLE_INPUT, dtype_of(matmul->b_type), batch * layout_elements(layouts.b),
            stddev_for(k));
    /* Gaps in the result hold zeros, because values that always agree would loosen the comparison. */
    replace(operands, &matmul->d, ROLE_RESULT, dtype_of(matmul->d_type), batch * layout_elements(layouts.d),
            matmul->ldd ? 0 : 1);
    replace_tensor(operands, &matmul->bias, ROLE_INPUT, m);
    if (matmul->a_scale)
        matmul->a_scale = matmul->b_scale = &operands->constants->scale.inverse;
}

static void make_constants(Operands *operands)
{
    const AttentionOp *op = &operands->call.attention.op;
    const int64_t angles =
        operands->family == FAMILY_ATTENTION && op->rotary ? (int64_t)op->seq_len * op->head_size : 0;
    const int64_t size_bytes = (int64_t)sizeof(Constants) + angles * (int64_t)sizeof(float);
    Constants *constants = memory_allocate(size_bytes, 1);
    constants->scale = fp8_scale_of(FP8_E4M3, 1);
    if (angles)
        rotary_fill(constants->rotary, op->seq_len, op->head_size, 10000);
    Backend *backend = &operands->gpu->backend;
    operands->constants = allocate(operands, size_bytes);
    if (operands->constants)
        backend->runtime.upload(backend, operands->constants, constants, size_bytes);
    free(constants);
}

static void replace_all(Operands *operands, const Batch *batch)
{
    Call *call = &operands->call;
    if (operands->family == FAMILY_NORM)
        replace_norm(operands, &call->norm.op, &call->norm.gradients, batch);
    else if (operands->family == FAMILY_ATTENTION)
        replace_attention(operands, &call->attention.op, &call->attention.gradients, batch);
    else if (operands->family == FAMILY_LINEAR_ACTIVATION)
        replace_linear_activation(operands, &call->linear_activation.op, &call->linear_activation.gradients);
    else
        replace_matmul(operands, &call->matmul);
}

Operands *operands_create(Gpu *gpu, const Site *site, const Batch *batch)
{
    const Precision precision = gpu->queue.precision;
    Operands *operands = memory_allocate(1, sizeof *operands);
    operands->gpu = gpu;
    operands->family = site->family;
    operands->size = site->size;
    operands->type = precision == PRECISION_BF16 ? DTYPE_BF16 : precision == PRECISION_FP16 ? DTYPE_FP16 : DTYPE_FP32;
    memcpy(&operands->call, site->call, sizeof operands->call);
    make_constants(operands);
    if (operands->constants)
        replace_all(operands, batch);
    if (!operands->out_of_memory)
        return operands;
    operands_destroy(operands);
    return NULL;
}

void operands_destroy(Operands *operands)
{
    Backend *backend = &operands->gpu->backend;
    for (int i = 0; i < 2 * operands->count; i++)
        backend->runtime.release(backend, operands->tensors[i / 2].memory[i % 2]);
    backend->runtime.release(backend, operands->constants);
    free(operands);
}

void operands_shorten(Operands *operands, bool is_short)
{
    Call *call = &operands->call;
    const int64_t rows = is_short ? operands->size / 3 | 1 : operands->size;
    if (operands->family == FAMILY_NORM) {
        call->norm.op.rows = rows;
    } else if (operands->family == FAMILY_ATTENTION) {
        call->attention.op.rows = (int32_t)rows;
    } else if (operands->family == FAMILY_LINEAR_ACTIVATION) {
        LinearActivationOp *op = &call->linear_activation.op;
        op->linear.rows = op->activation.rows = call->linear_activation.gradients.next.rows = rows;
    }
}

static TypedTensor view_of(const Tensor *tensor, bool for_reference)
{
    char *values = tensor->memory[for_reference && tensor->role == ROLE_RESULT] + tensor->offset;
    return (TypedTensor){values, tensor->view.count, tensor->view.type};
}

static void zero_unwanted_tokens(Operands *operands, const void *tensor)
{
    const AttentionOp *op = &operands->call.attention.op;
    if (operands->family == FAMILY_ATTENTION && op->wanted)
        launch_gather(&operands->gpu->queue, &(GatherOp){(int64_t)op->rows * op->seq_len, op->heads * op->head_size,
                                                         tensor, op->wanted, .y = (void *)tensor});
}

void operands_fill(Operands *operands, bool for_reference)
{
    for (int i = 0; i < operands->count; i++) {
        const Tensor *tensor = &operands->tensors[i];
        const TypedTensor view = view_of(tensor, for_reference);
        memcpy(tensor->field, &view.values, sizeof view.values);
        launch_fill_normal(&operands->gpu->queue, view, tensor->stddev, (uint32_t)i);
    }
    LinearActivationOp *fused = &operands->call.linear_activation.op;
    if (operands->family == FAMILY_LINEAR_ACTIVATION)
        fused->activation.x = fused->linear.y;
    zero_unwanted_tokens(operands, operands->call.attention.gradients.d_y);
}

void operands_run(Operands *operands)
{
    Backend *backend = &operands->gpu->backend;
    const Ops *ops = &backend->ops;
    const Call *call = &operands->call;
    if (operands->family == FAMILY_NORM) {
        ops->norm(backend, &call->norm.op);
        ops->norm_backward(backend, &call->norm.op, &call->norm.gradients);
    } else if (operands->family == FAMILY_ATTENTION) {
        ops->attention(backend, &call->attention.op);
        ops->attention_backward(backend, &call->attention.op, &call->attention.gradients);
    } else if (operands->family == FAMILY_LINEAR_ACTIVATION) {
        ops->linear_activation(backend, &call->linear_activation.op);
        ops->linear_activation_backward(backend, &call->linear_activation.op, &call->linear_activation.gradients);
    } else {
        gpu_matmul(operands->gpu, &call->matmul);
    }
}

void operands_list_algorithms(Operands *operands, Site *site)
{
    operands_fill(operands, false);
    gpu_list_algorithms(operands->gpu, &operands->call.matmul, site);
}

static double tolerance_of(const Operands *operands, const Tensor *tensor)
{
    if (dtype_bytes(tensor->view.type) == 1)
        return fp8_tolerance;
    return operands->type == DTYPE_FP32        ? fp32_tolerance
           : operands->family == FAMILY_MATMUL ? matmul_tolerance
                                               : tolerance;
}

bool operands_compare(Operands *operands, Outcome *outcome, Error *error)
{
    Backend *backend = &operands->gpu->backend;
    Queue *queue = &operands->gpu->queue;
    *outcome = (Outcome){.agrees = true};
    for (const Tensor *tensor = operands->tensors; tensor < operands->tensors + operands->count; tensor++) {
        if (tensor->role != ROLE_RESULT)
            continue;
        const TypedTensor found = view_of(tensor, false), reference = view_of(tensor, true);
        if (tensor->field == &operands->call.attention.op.y) {
            zero_unwanted_tokens(operands, found.values);
            zero_unwanted_tokens(operands, reference.values);
        }
        Difference parts[DIFFERENCE_PARTS];
        const int count = launch_difference(queue, (Difference *)queue->scratch, found, reference.values);
        if (!backend->runtime.download(backend, parts, queue->scratch, count * (int64_t)sizeof *parts, error))
            return false;
        double error_squares = 0, squares = 0, worst_excess = 0;
        for (int i = 0; i < count; i++) {
            error_squares += parts[i].error_squares;
            squares += parts[i].squares;
            worst_excess = fmax(worst_excess, parts[i].worst_excess);
            outcome->hash = outcome->hash * 0x9e3779b97f4a7c15u + parts[i].hash;
        }
        /* A vector that is small because its terms cancel still has their rounding errors, so each vector may exceed
         * its own bound by that of an average vector. */
        outcome->agrees &= sqrt(error_squares) <= tolerance_of(operands, tensor) * sqrt(squares) &&
                           worst_excess <= DIFFERENCE_VECTOR_SHARE * 8 * squares / (double)found.count;
    }
    return true;
}
