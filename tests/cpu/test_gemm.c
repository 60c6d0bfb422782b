/* test_gemm.c: the edges of tiles, blocks and tasks. The inputs are small whole numbers, so every sum is exact in fp32
 * and a result must equal the true one rounded once, whatever the order of its terms. */
#include <stdlib.h>

#include "tests/cpu/builds.h"
#include "util/half.h"
#include "util/memory.h"

/* Whole numbers, and their copy in a tensor. */
typedef struct {
    float *values;
    void *tensor;
    Precision precision;
    int64_t columns;
} Operand;

static Operand operand_create(Precision precision, int64_t rows, int64_t columns, RandomStream *stream)
{
    float *values = memory_allocate(rows * columns, sizeof *values);
    for (int64_t i = 0; i < rows * columns; i++)
        values[i] = (float)(random_u32(stream) % 31) - 15;
    return (Operand){values, tensor_create(precision, values, rows * columns), precision, columns};
}

static void expect(const Backend *backend, const char *name, Operand result, int64_t row, int64_t column, float exact)
{
    const float expected = result.precision == PRECISION_BF16 ? bf16_to_float(bf16_from_float(exact)) : exact;
    const float found = tensor_value(result.precision, result.tensor, row * result.columns + column);
    if (found != expected)
        fail_msg("%s, %s: %s[%ld, %ld] is %g, not %g", backend->name, precision_name(backend->precision), name, row,
                 column, found, expected);
}

static float dot(const float *a, int64_t a_step, const float *b, int64_t b_step, int64_t count)
{
    float sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i * a_step] * b[i * b_step];
    return sum;
}

static void check_shape(Backend *backend, int64_t rows, int64_t inputs, int64_t outputs, bool with_addends)
{
    const Precision precision = backend->precision;
    RandomStream stream = random_stream(1, RANDOM_WEIGHTS, (uint64_t)rows, 0);
    const Operand x = operand_create(precision, rows, inputs, &stream);
    const Operand weight = operand_create(precision, outputs, inputs, &stream);
    const Operand bias = operand_create(precision, 1, outputs, &stream);
    const Operand y = operand_create(precision, rows, outputs, &stream);
    const Operand d_y = operand_create(precision, rows, outputs, &stream);
    const Operand d_x = operand_create(precision, rows, inputs, &stream);
    const Operand d_weight = operand_create(PRECISION_FP32, outputs, inputs, &stream);
    const Operand d_bias = operand_create(PRECISION_FP32, 1, outputs, &stream);
    const LinearOp op = {.rows = rows,
                         .inputs = (int32_t)inputs,
                         .outputs = (int32_t)outputs,
                         .x = x.tensor,
                         .weight = weight.tensor,
                         .bias = with_addends ? bias.tensor : NULL,
                         .y = y.tensor};
    backend->ops.linear(backend, &op);
    backend->ops.linear_backward(
        backend, &op,
        &(LinearGradients){d_y.tensor, d_x.tensor, with_addends, d_weight.tensor, .d_bias = d_bias.tensor});

    const float kept = with_addends, one = 1;
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < outputs; j++)
            expect(backend, "y", y, i, j,
                   kept * bias.values[j] + dot(x.values + i * inputs, 1, weight.values + j * inputs, 1, inputs));
        for (int64_t k = 0; k < inputs; k++)
            expect(backend, "d_x", d_x, i, k,
                   kept * d_x.values[i * inputs + k] +
                       dot(d_y.values + i * outputs, 1, weight.values + k, inputs, outputs));
    }
    for (int64_t j = 0; j < outputs; j++) {
        for (int64_t k = 0; k < inputs; k++)
            expect(backend, "d_weight", d_weight, j, k,
                   d_weight.values[j * inputs + k] + dot(d_y.values + j, outputs, x.values + k, inputs, rows));
        expect(backend, "d_bias", d_bias, 0, j, d_bias.values[j] + dot(d_y.values + j, outputs, &one, 0, rows));
    }
    const Operand all[] = {x, weight, bias, y, d_y, d_x, d_weight, d_bias};
    for (int i = 0; i < COUNT_OF(all); i++) {
        free(all[i].values);
        free(all[i].tensor);
    }
}

static void check_tile_edges(Build build)
{
    Backend *backend = build_open(build, 1);
    for (int64_t rows = 1; rows <= 35; rows++)
        check_shape(backend, rows, 8 + 8 * (rows % 5), 8 + 8 * (rows % 7), rows % 2);
    backend->runtime.close(backend);
}

static void every_part_of_a_tile_is_exact(void **state)
{
    (void)state;
    builds_for_each(check_tile_edges);
}

/* Each size is in turn the rows, the columns and the depth of one of the three matmuls. */
static void check_block_edges(Build build)
{
    static const int shapes[][3] = {{4133, 8, 24}, {7, 4136, 8},    {13, 16, 4136}, {257, 72, 264},
                                    {49, 776, 40}, {19, 792, 1608}, {55, 808, 776}};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        Backend *backend = build_open(build, 1 + i % 3);
        check_shape(backend, shapes[i][0], shapes[i][1], shapes[i][2], i != 2);
        backend->runtime.close(backend);
    }
}

static void sums_across_blocks_are_rounded_once(void **state)
{
    (void)state;
    builds_for_each(check_block_edges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_part_of_a_tile_is_exact),
        cmocka_unit_test(sums_across_blocks_are_rounded_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
