/* blas.c: cuBLASLt and cuBLAS in plain loops, column-major as they are. Takes the place of blas_library.c. */
#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#include "kernels/cuda/gemm/blas_library.h"
#include "tests/harness/sim/stream.h"
#include "tests/narrow/fp8.h"
#include "util/half.h"
#include "util/memory.h"

struct SimBlas {
    cudaStream_t stream;
    void *workspace;
};

struct SimOperation {
    int32_t op_a, op_b;
    uint32_t epilogue;
    const void *bias;
    const float *scales[2];
    bool fp16_sums;
};

struct SimLayout {
    cudaDataType_t type;
    int64_t rows, columns, stride; /* as stored */
    int32_t batch;
    int64_t batch_stride;
};

struct SimPreference {
    cublasLtMatmulAlgo_t requested;
    uint32_t reductions;
};

typedef struct {
    const void *memory;
    struct SimLayout layout;
    bool transposed;
} Matrix;

/* d = alpha a b + beta c + bias */
typedef struct {
    float alpha, beta;
    Matrix a, b, c, d, bias;
    const float *scales[2]; /* of fp8 operands */
    bool fp16_sums;
} Matmul;

static int64_t rows_of(const Matrix *matrix)
{
    return matrix->transposed ? matrix->layout.columns : matrix->layout.rows;
}

static int64_t columns_of(const Matrix *matrix)
{
    return matrix->transposed ? matrix->layout.rows : matrix->layout.columns;
}

static int64_t type_bytes(cudaDataType_t type)
{
    return type == CUDA_R_32F ? 4 : type >= CUDA_R_8F_E4M3 ? 1 : 2;
}

static float element(const Matrix *matrix, int64_t row, int64_t column)
{
    const int64_t at = matrix->transposed ? row * matrix->layout.stride + column : column * matrix->layout.stride + row;
    if (matrix->layout.type == CUDA_R_32F)
        return ((const float *)matrix->memory)[at];
    if (type_bytes(matrix->layout.type) == 1)
        return fp8_to_float(matrix->layout.type == CUDA_R_8F_E4M3 ? FP8_E4M3 : FP8_E5M2,
                            ((const uint8_t *)matrix->memory)[at]);
    const uint16_t bits = ((const uint16_t *)matrix->memory)[at];
    return matrix->layout.type == CUDA_R_16BF ? bf16_to_float(bits) : fp16_to_float(bits);
}

static void set_element(const Matrix *matrix, int64_t row, int64_t column, float value)
{
    const int64_t at = column * matrix->layout.stride + row;
    if (matrix->layout.type == CUDA_R_32F)
        ((float *)matrix->memory)[at] = value;
    else
        ((uint16_t *)matrix->memory)[at] =
            matrix->layout.type == CUDA_R_16BF ? bf16_from_float(value) : fp16_from_float(value);
}

static size_t extent_bytes(const Matrix *matrix)
{
    const struct SimLayout layout = matrix->layout;
    return (size_t)(((layout.columns - 1) * layout.stride + layout.rows) * type_bytes(layout.type));
}

/* This file is built without the sanitizers, for speed, so it queries AddressSanitizer explicitly. */
static void check_operand(const Matrix *matrix, const Matrix *output)
{
    if (matrix->layout.stride < matrix->layout.rows)
        sim_fault("a matmul has a leading dimension that is too small");
    sim_require_device(matrix->memory, extent_bytes(matrix), "a matmul");
    if (__asan_region_is_poisoned((void *)matrix->memory, extent_bytes(matrix)))
        sim_fault("a matmul reaches past one of its operands");
    const uintptr_t start = (uintptr_t)matrix->memory, output_start = (uintptr_t)output->memory;
    if (matrix != output && start < output_start + extent_bytes(output) && output_start < start + extent_bytes(matrix))
        sim_fault("the output of a matmul overlaps an input");
}

static float round_sum(float sum)
{
    const uint16_t nearest = fp16_from_float(sum);
    return fp16_to_float(nearest - (sim_settings.truncates_fp16_sums && fabsf(fp16_to_float(nearest)) > fabsf(sum)));
}

static void run_matmul(const void *data)
{
    const Matmul *matmul = data;
    const int64_t m = rows_of(&matmul->d), depth = columns_of(&matmul->a);
    check_operand(&matmul->a, &matmul->d);
    check_operand(&matmul->b, &matmul->d);
    check_operand(&matmul->d, &matmul->d);
    if (matmul->bias.memory)
        check_operand(&matmul->bias, &matmul->d);
    const float alpha = matmul->alpha * (matmul->scales[0] ? *matmul->scales[0] * *matmul->scales[1] : 1);
    float *a = memory_allocate(m * (depth + 1), sizeof *a), *sums = a + m * depth;
    for (int64_t i = 0; i < m * depth; i++)
        a[i] = element(&matmul->a, i % m, i / m);
    for (int64_t column = 0; column < columns_of(&matmul->d); column++) {
        memset(sums, 0, (size_t)m * sizeof *sums);
        for (int64_t k = 0; k < depth; k++) {
            const float b = element(&matmul->b, k, column);
            for (int64_t row = 0; row < m; row++)
                sums[row] += a[k * m + row] * b;
            for (int64_t row = 0; matmul->fp16_sums && (k % 16 == 15 || k == depth - 1) && row < m; row++)
                sums[row] = round_sum(sums[row]);
        }
        for (int64_t row = 0; row < m; row++) {
            const float kept = matmul->beta != 0 ? matmul->beta * element(&matmul->c, row, column) : 0;
            const float bias = matmul->bias.memory ? element(&matmul->bias, row, 0) : 0;
            set_element(&matmul->d, row, column, alpha * sums[row] + kept + bias);
        }
    }
    free(a);
}

static cublasStatus_t enqueue(const Matmul *matmul, cudaStream_t stream)
{
    const cudaDataType_t input = matmul->a.layout.type, output = matmul->d.layout.type;
    if (type_bytes(input) == 1) {
        if (!matmul->a.transposed || matmul->b.transposed || columns_of(&matmul->a) % 16 || !matmul->scales[0])
            sim_fault("an fp8 matmul must be TN, with a depth that is a multiple of 16, and have scales");
    } else if (matmul->b.layout.type != input || matmul->c.layout.type != output ||
               (output != input && (output != CUDA_R_32F || matmul->fp16_sums)))
        sim_fault("a matmul has a mix of types that cuBLAS lacks");
    if (columns_of(&matmul->a) != rows_of(&matmul->b) || rows_of(&matmul->a) != rows_of(&matmul->d) ||
        columns_of(&matmul->b) != columns_of(&matmul->d))
        sim_fault("the shapes of a matmul do not agree");
    Matmul each = *matmul;
    for (int i = 0; i < max_i64(matmul->d.layout.batch, 1); i++) {
        sim_enqueue(stream, run_matmul, &each, sizeof each);
        Matrix *matrices[] = {&each.a, &each.b, &each.c, &each.d};
        for (int j = 0; j < COUNT_OF(matrices); j++)
            matrices[j]->memory = (const char *)matrices[j]->memory +
                                  matrices[j]->layout.batch_stride * type_bytes(matrices[j]->layout.type);
    }
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(void *object)
{
    free(object);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set(void *field, size_t field_bytes, const void *value, size_t size_bytes)
{
    if (size_bytes != field_bytes)
        sim_fault("a cuBLASLt attribute of %zu bytes was given %zu", field_bytes, size_bytes);
    memcpy(field, value, size_bytes);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    sim_forbid_during_capture("the creation of a cuBLAS handle");
    *handle = memory_allocate(1, sizeof **handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    return destroy(handle);
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream)
{
    *handle = (struct SimBlas){.stream = stream, .workspace = NULL};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t size_bytes)
{
    sim_require_device(workspace, size_bytes, "cublasSetWorkspace");
    handle->workspace = workspace;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void *alpha, const void *a, cudaDataType_t a_type, int a_stride, const void *b,
                            cudaDataType_t b_type, int b_stride, const void *beta, void *c, cudaDataType_t c_type,
                            int c_stride, cublasComputeType_t compute, cublasGemmAlgo_t algorithm)
{
    if (!handle->workspace)
        sim_forbid_during_capture("cublasGemmEx without a workspace");
    const bool a_transposed = op_a == CUBLAS_OP_T, b_transposed = op_b == CUBLAS_OP_T;
    const Matrix output = {c, {c_type, m, n, .stride = c_stride}, false};
    sim_counts.classic_matmuls++;
    return enqueue(
        &(Matmul){.alpha = *(const float *)alpha,
                  .beta = *(const float *)beta,
                  .a = {a, {a_type, a_transposed ? k : m, a_transposed ? m : k, .stride = a_stride}, a_transposed},
                  .b = {b, {b_type, b_transposed ? n : k, b_transposed ? k : n, .stride = b_stride}, b_transposed},
                  .c = output,
                  .d = output},
        handle->stream);
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    return cublasCreate_v2(handle);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle)
{
    return destroy(handle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation, cublasComputeType_t compute,
                                        cudaDataType_t scale_type)
{
    *operation = memory_allocate(1, sizeof **operation);
    (*operation)->fp16_sums = compute == CUBLAS_COMPUTE_16F;
    return scale_type == ((*operation)->fp16_sums ? CUDA_R_16F : CUDA_R_32F) ? CUBLAS_STATUS_SUCCESS
                                                                             : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation)
{
    return destroy(operation);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t size_bytes)
{
    if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER)
        return set(&operation->bias, sizeof operation->bias, value, size_bytes);
    if (attribute >= CUBLASLT_MATMUL_DESC_A_SCALE_POINTER)
        return set(&operation->scales[attribute - CUBLASLT_MATMUL_DESC_A_SCALE_POINTER], sizeof(void *), value,
                   size_bytes);
    if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE)
        return set(&operation->epilogue, sizeof operation->epilogue, value, size_bytes);
    return set(attribute == CUBLASLT_MATMUL_DESC_TRANSA ? &operation->op_a : &operation->op_b, sizeof(int32_t), value,
               size_bytes);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType_t type, uint64_t rows,
                                          uint64_t columns, int64_t stride)
{
    *layout = memory_allocate(1, sizeof **layout);
    **layout = (struct SimLayout){type, (int64_t)rows, (int64_t)columns, .stride = stride};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void *value,
                                                size_t size_bytes)
{
    return attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT
               ? set(&layout->batch, sizeof layout->batch, value, size_bytes)
               : set(&layout->batch_stride, sizeof layout->batch_stride, value, size_bytes);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout)
{
    return destroy(layout);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference)
{
    *preference = memory_allocate(1, sizeof **preference);
    (*preference)->requested = (cublasLtMatmulAlgo_t){.alignments = {256, 256, 256, 256}};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference)
{
    return destroy(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void *value,
                                                    size_t size_bytes)
{
    if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
        return set(&preference->requested.workspace_bytes, sizeof(uint64_t), value, size_bytes);
    const bool is_mask = attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK;
    return set(is_mask ? &preference->reductions : &preference->requested.alignments[attribute], sizeof(uint32_t),
               value, size_bytes);
}

/* The real library reports "no algorithm" in two ways, so this alternates between them. */
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t *results, int *found)
{
    if (sim_settings.no_algorithms && sim_counts.classic_matmuls % 2)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    *found = !sim_settings.no_algorithms;
    if (*found)
        results->algo = preference->requested;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
                                       cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t *algorithm,
                                       cublasLtMatmulHeuristicResult_t *result)
{
    result->workspaceSize = algorithm->workspace_bytes;
    return algorithm->alignments[0] ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

size_t cublasLtGetVersion(void)
{
    return 0;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void *alpha, const void *a,
                              cublasLtMatrixLayout_t a_layout, const void *b, cublasLtMatrixLayout_t b_layout,
                              const void *beta, const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream)
{
    const void *operands[] = {a, b, c, d};
    for (int i = 0; i < 4; i++)
        if ((uintptr_t)operands[i] % algorithm->alignments[i])
            sim_fault("operand %c of a matmul is less aligned than the heuristic was told", 'A' + i);
    if (workspace_bytes < algorithm->workspace_bytes || (uintptr_t)workspace % 256)
        sim_fault("a matmul's workspace is misaligned, or smaller than the heuristic was told");
    sim_require_device(workspace, workspace_bytes, "a matmul's workspace");
    if ((operation->epilogue == CUBLASLT_EPILOGUE_BIAS) != (operation->bias != NULL))
        sim_fault("a matmul has a bias without its epilogue, or the reverse");
    sim_counts.lt_matmuls++;
    return enqueue(
        &(Matmul){.alpha = operation->fp16_sums ? fp16_to_float(*(const uint16_t *)alpha) : *(const float *)alpha,
                  .beta = operation->fp16_sums ? fp16_to_float(*(const uint16_t *)beta) : *(const float *)beta,
                  .a = {a, *a_layout, operation->op_a == CUBLAS_OP_T},
                  .b = {b, *b_layout, operation->op_b == CUBLAS_OP_T},
                  .c = {c, *c_layout, false},
                  .d = {d, *d_layout, false},
                  .bias = {operation->bias, {d_layout->type, d_layout->rows, 1, .stride = d_layout->rows}, false},
                  .scales = {operation->scales[0], operation->scales[1]},
                  .fp16_sums = operation->fp16_sums},
        stream);
}

#define FILL(name) library->name = name;

bool blas_library_open_lt(BlasLibrary *library, Error *error)
{
    BLAS_LT_FUNCTIONS(FILL)
    return true;
}

bool blas_library_open_classic(BlasLibrary *library, Error *error)
{
    BLAS_CLASSIC_FUNCTIONS(FILL)
    return true;
}
