/* linear.c: a linear layer and its gradients, as three views of the one GEMM. */
#include "kernels/cpu/simd/gemm.h"
#include "kernels/cpu/simd/kernels.h"

static Matrix weight_of(const Cpu *cpu, const LinearOp *op)
{
    return matrix_of(op->weight, op->inputs, cpu->bf16);
}

void SIMD(cpu_linear)(Backend *backend, const LinearOp *op)
{
    Cpu *cpu = cpu_of(backend);
    const Matrix x = matrix_of(op->x, op->inputs, cpu->bf16), weight = weight_of(cpu, op);
    const Matrix bias = matrix_of(op->bias, 0, weight.bf16), y = matrix_of(op->y, linear_output_stride(op), cpu->bf16);
    gemm_run(cpu, &(Gemm){op->rows, op->outputs, op->inputs, x, weight, bias, y});
}

static void add_row(const void *context, int64_t row, float *sums, bool bf16)
{
    const Matrix d_y = *(const Matrix *)context;
    const int width = (int)d_y.stride;
    for (int i = 0; i < width; i += LANES)
        floats_add(sums + i, tensor_load(d_y.data, row * width + i, lanes_at(i, width), bf16), lanes_at(i, width));
}

void SIMD(cpu_linear_backward)(Backend *backend, const LinearOp *op, const LinearGradients *gradients)
{
    Cpu *cpu = cpu_of(backend);
    const Matrix d_y = matrix_of(gradients->d_y, linear_output_stride(op), cpu->bf16);
    if (gradients->d_bias)
        rows_run(cpu, &(RowJob){op->rows, op->outputs, add_row, &d_y, 1, {gradients->d_bias}});
    if (gradients->d_weight) {
        const Matrix x = matrix_transposed(matrix_of(op->x, op->inputs, cpu->bf16));
        const Matrix d_weight = matrix_of(gradients->d_weight, op->inputs, false);
        gemm_run(cpu, &(Gemm){op->outputs, op->inputs, op->rows, matrix_transposed(d_y), x, d_weight, d_weight});
    }
    if (gradients->d_x) {
        const Matrix weight = matrix_transposed(weight_of(cpu, op));
        const Matrix d_x = matrix_of(gradients->d_x, op->inputs, cpu->bf16);
        const Matrix addend = gradients->add_to_d_x ? d_x : (Matrix){0};
        gemm_run(cpu, &(Gemm){op->rows, op->inputs, op->outputs, d_y, weight, addend, d_x});
    }
}
