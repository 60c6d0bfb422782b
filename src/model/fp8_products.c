/* fp8_products.c: allocates the fp8 copies, and updates, saves and restores their scales. */
#include "model/fp8_products.h"

#include <stdlib.h>

#include "util/memory.h"

int fp8_products_add(Fp8Products *fp8, int weight, int32_t inputs, int32_t outputs)
{
    fp8->products = memory_resize(fp8->products, fp8->count + 1, sizeof *fp8->products);
    fp8->products[fp8->count] = (Fp8Product){.weight = weight, .inputs = inputs, .outputs = outputs};
    return fp8->count++;
}

void fp8_products_free(Fp8Products *fp8)
{
    free(fp8->products);
    *fp8 = (Fp8Products){0};
}

void fp8_products_plan_state(Fp8Products *fp8, Arena *arena)
{
    fp8->scales = arena_take(arena, fp8_products_scale_count(fp8), sizeof *fp8->scales);
    fp8->maxima = arena_take(arena, (int64_t)fp8->ranks * fp8_products_scale_count(fp8), sizeof *fp8->maxima);
    for (Fp8Product *product = fp8->products; product && product < fp8->products + fp8->count; product++) {
        product->copies[OPERAND_WEIGHT] = arena_take(arena, product->outputs, product->inputs);
        product->transposed_weight = arena_take(arena, product->outputs, product->inputs);
    }
}

/* All layers share their gradients' copies. With `recompute` they share their inputs' too, except for the QKV matmul,
 * whose input the previous layer writes. */
void fp8_products_plan_pass(Fp8Products *fp8, Arena *arena, int64_t tokens, bool recompute)
{
    int64_t scratch_bytes = 0;
    for (int i = 0; i < fp8->count; i++) {
        Fp8Product *product = &fp8->products[i];
        const Fp8Product *first = i >= LAYER_MATMULS ? &fp8->products[i % LAYER_MATMULS] : NULL;
        const bool shares_input = first && recompute && i % LAYER_MATMULS != MATMUL_QKV;
        product->copies[OPERAND_INPUT] =
            shares_input ? first->copies[OPERAND_INPUT] : arena_take(arena, tokens, product->inputs);
        product->copies[OPERAND_GRADIENT] =
            first ? first->copies[OPERAND_GRADIENT] : arena_take(arena, tokens, product->outputs);
        scratch_bytes = max_i64(scratch_bytes, linear_scratch_bytes(tokens, product->inputs, product->outputs));
    }
    fp8->scratch = arena_take(arena, scratch_bytes, 1);
}

Fp8Copy fp8_products_copy(const Fp8Products *fp8, int product, Fp8Operand operand)
{
    const int index = product * OPERAND_COUNT + (int)operand;
    return (Fp8Copy){fp8->products[product].copies[operand], &fp8->scales[index],
                     &fp8->maxima[fp8->rank * fp8_products_scale_count(fp8) + index]};
}

void fp8_products_cast_weights(const Fp8Products *fp8, const Parameters *parameters)
{
    Backend *backend = parameters->backend;
    for (int i = 0; i < fp8->count; i++) {
        const Fp8Product *product = &fp8->products[i];
        backend->ops.quantize(
            backend, &(QuantizeOp){product->outputs, product->inputs, parameters_weight(parameters, product->weight),
                                   FP8_E4M3, fp8_products_copy(fp8, i, OPERAND_WEIGHT), product->transposed_weight});
    }
}

void fp8_products_rescale(const Fp8Products *fp8, Backend *backend)
{
    backend->ops.rescale(backend, &(RescaleOp){fp8_products_scale_count(fp8), fp8->ranks, fp8->scales, fp8->maxima});
}

bool fp8_products_read_scales(const Fp8Products *fp8, Backend *backend, Fp8Exponents *saved, Error *error)
{
    saved->count = fp8_products_scale_count(fp8);
    Fp8Scale *scales = memory_allocate(saved->count, sizeof *scales);
    const bool ok =
        backend->runtime.download(backend, scales, fp8->scales, saved->count * (int64_t)sizeof *scales, error);
    for (int i = 0; ok && i < saved->count; i++)
        saved->exponents[i] = (int8_t)ilogbf(scales[i].scale);
    free(scales);
    return ok;
}

bool fp8_products_write_scales(const Fp8Products *fp8, Backend *backend, const Fp8Exponents *saved)
{
    const int count = fp8_products_scale_count(fp8);
    const bool known = saved->count == count;
    Fp8Scale *scales = memory_allocate(count, sizeof *scales);
    for (int i = 0; i < count; i++)
        scales[i] =
            fp8_scale_of(i % OPERAND_COUNT == OPERAND_GRADIENT ? FP8_E5M2 : FP8_E4M3, known ? saved->exponents[i] : 0);
    backend->runtime.upload(backend, fp8->scales, scales, count * (int64_t)sizeof *scales);
    backend->runtime.zero(backend, fp8->maxima, (int64_t)fp8->ranks * count * (int64_t)sizeof *fp8->maxima);
    free(scales);
    return known;
}
