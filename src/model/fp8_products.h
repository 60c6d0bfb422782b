/* fp8_products.h: the matmuls of a model that run in fp8, with their copies and their scales (kernels/fp8.h). */
#ifndef PRETRAIN_MODEL_FP8_PRODUCTS_H
#define PRETRAIN_MODEL_FP8_PRODUCTS_H

#include "model/parameters.h"

/* The four matmuls of a layer, in every architecture. */
typedef enum { MATMUL_QKV, MATMUL_PROJECT, MATMUL_EXPAND, MATMUL_CONTRACT, LAYER_MATMULS } LayerMatmul;
typedef enum { OPERAND_INPUT, OPERAND_WEIGHT, OPERAND_GRADIENT, OPERAND_COUNT } Fp8Operand;

enum { FP8_MAX_SCALES = 256 * LAYER_MATMULS * OPERAND_COUNT };

typedef struct {
    int weight; /* a tensor number */
    int32_t inputs, outputs;
    uint8_t *copies[OPERAND_COUNT], *transposed_weight;
} Fp8Product;

typedef struct {
    Fp8Product *products; /* layer by layer, in the order of LayerMatmul */
    int count;
    int rank, ranks;
    Fp8Scale *scales; /* [count, OPERAND_COUNT] */
    float *maxima;    /* [ranks, count, OPERAND_COUNT]; each rank writes its own part, so an all-reduce gathers them */
    void *scratch;    /* for any one weight gradient */
} Fp8Products;

/* The scales as a checkpoint holds them: their base-2 logarithms. The count is 0 if they are not known. */
typedef struct {
    int32_t count;
    int8_t exponents[FP8_MAX_SCALES];
} Fp8Exponents;

/* Returns the matmul's index. */
int fp8_products_add(Fp8Products *fp8, int weight, int32_t inputs, int32_t outputs);
void fp8_products_free(Fp8Products *fp8);

/* Allocate from the arena the state that persists between steps, and the buffers for a pass of `tokens` tokens. */
void fp8_products_plan_state(Fp8Products *fp8, Arena *arena);
void fp8_products_plan_pass(Fp8Products *fp8, Arena *arena, int64_t tokens, bool recompute);

static inline int fp8_products_scale_count(const Fp8Products *fp8)
{
    return fp8->count * OPERAND_COUNT;
}

Fp8Copy fp8_products_copy(const Fp8Products *fp8, int product, Fp8Operand operand);

/* The first is queued at the start of a step, and the second at its end. */
void fp8_products_cast_weights(const Fp8Products *fp8, const Parameters *parameters);
void fp8_products_rescale(const Fp8Products *fp8, Backend *backend);

/* Waits for the device. */
bool fp8_products_read_scales(const Fp8Products *fp8, Backend *backend, Fp8Exponents *saved, Error *error);
/* Also clears the maxima. If `saved` has the wrong count for this model, sets every scale to 1 and returns false. */
bool fp8_products_write_scales(const Fp8Products *fp8, Backend *backend, const Fp8Exponents *saved);

#endif
