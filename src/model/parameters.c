/* parameters.c: the table of tensors, their place on the device and their initial values. */
#include "model/parameters.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "util/memory.h"
#include "util/pool.h"

enum { DRAWS_PER_TASK = 1 << 16, ALIGNED_ELEMENTS = 128, HASHED_ELEMENTS = 1 << 22 };

int parameters_add(Parameters *parameters, TensorRole role, int32_t rows, int32_t padded_rows, int32_t columns,
                   const char *name_format, ...)
{
    Tensor tensor = {.role = role,
                     .rows = rows,
                     .columns = columns,
                     .zero_row = -1,
                     .aligned = parameters->aligns_next,
                     .padded_elements = (int64_t)padded_rows * columns};
    assert(tensor.padded_elements % 8 == 0);
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(tensor.name, sizeof tensor.name, name_format, arguments);
    va_end(arguments);

    parameters->tensors = memory_resize(parameters->tensors, parameters->tensor_count + 1, sizeof tensor);
    parameters->tensors[parameters->tensor_count] = tensor;
    parameters->aligns_next = false;
    return parameters->tensor_count++;
}

void parameters_align(Parameters *parameters)
{
    parameters->aligns_next = true;
}

void parameters_mark(Parameters *parameters, int first, TensorPart part)
{
    for (int i = first; i < parameters->tensor_count; i++)
        parameters->tensors[i].part = part;
}

/* Returns where they end. */
static int64_t place_tensors(Parameters *parameters, bool frozen, int64_t offset)
{
    for (Tensor *tensor = parameters->tensors; tensor < parameters->tensors + parameters->tensor_count; tensor++) {
        if (tensor->frozen != frozen)
            continue;
        tensor->offset = round_up(offset, tensor->aligned ? ALIGNED_ELEMENTS : 1);
        offset = tensor->offset + tensor->padded_elements;
    }
    return offset;
}

static int32_t tensor_chunks(const Tensor *tensor)
{
    return tensor->frozen ? 0 : (int32_t)divide_up(tensor->padded_elements, UPDATE_CHUNK_ELEMENTS);
}

void parameters_plan(Parameters *parameters, Arena *arena, bool training)
{
    parameters->trained_elements = place_tensors(parameters, false, 0);
    parameters->elements = place_tensors(parameters, true, parameters->trained_elements);
    for (int store = 0; store < (training ? STORE_COUNT : STORE_MASTER + 1); store++) {
        if (store == STORE_GRADIENT)
            parameters->gradient_place = arena->used_bytes;
        parameters->stores[store] = arena_take(arena, parameters_store_bytes(parameters, store), 1);
    }
    parameters->weights = arena->precision == PRECISION_FP32 ? parameters->stores[STORE_MASTER]
                                                             : arena_take_tensor(arena, parameters->elements, 1);
    parameters->chunk_count = 0;
    for (int i = 0; i < parameters->tensor_count; i++)
        parameters->chunk_count += tensor_chunks(&parameters->tensors[i]);
    parameters->chunks = arena_take(arena, parameters->chunk_count, sizeof(UpdateChunk));
}

void parameters_lend_gradients(const Parameters *parameters, Arena *arena, int end)
{
    arena->loan_begin = max_i64(arena->loan_begin, parameters->gradient_place);
    arena->loan_end = parameters->gradient_place + parameters_trained_offset(parameters, end) * (int64_t)sizeof(float);
}

void parameters_clear_gradients(const Parameters *parameters, int first, int end)
{
    const int64_t offset = parameters_trained_offset(parameters, first);
    const int64_t count = parameters_trained_offset(parameters, end) - offset;
    parameters->backend->runtime.zero(parameters->backend, parameters->stores[STORE_GRADIENT] + offset,
                                      count * (int64_t)sizeof(float));
}

static void upload_chunks(const Parameters *parameters)
{
    UpdateChunk *chunks = memory_allocate(parameters->chunk_count, sizeof *chunks);
    int32_t count = 0;
    for (int i = 0; i < parameters->tensor_count; i++) {
        const Tensor *tensor = &parameters->tensors[i];
        const int32_t first = count, end = first + tensor_chunks(tensor);
        for (int64_t start = 0; count < end; start += UPDATE_CHUNK_ELEMENTS)
            chunks[count++] =
                (UpdateChunk){.offset = tensor->offset + start,
                              .count = (int32_t)min_i64(tensor->padded_elements - start, UPDATE_CHUNK_ELEMENTS),
                              .decays = tensor->role == TENSOR_MATRIX,
                              .first_chunk = first,
                              .end_chunk = end};
    }
    Backend *backend = parameters->backend;
    backend->runtime.upload(backend, parameters->chunks, chunks, count * (int64_t)sizeof *chunks);
    free(chunks);
}

void parameters_attach(Parameters *parameters, Backend *backend)
{
    parameters->backend = backend;
    for (int store = 0; store < STORE_COUNT; store++)
        if (parameters->stores[store])
            backend->runtime.zero(backend, parameters->stores[store], parameters_store_bytes(parameters, store));
    if (backend->precision != PRECISION_FP32)
        backend->runtime.zero(backend, parameters->weights, parameters->elements * precision_bytes(backend->precision));
    upload_chunks(parameters);
}

void parameters_free(Parameters *parameters)
{
    free(parameters->tensors);
    *parameters = (Parameters){0};
}

int64_t parameters_count(const Parameters *parameters)
{
    int64_t count = 0;
    for (int i = 0; i < parameters->tensor_count; i++)
        count += tensor_elements(&parameters->tensors[i]);
    return count;
}

int64_t parameters_trained_count(const Parameters *parameters)
{
    int64_t count = 0;
    for (int i = 0; i < parameters->tensor_count; i++)
        count += parameters->tensors[i].frozen ? 0 : tensor_elements(&parameters->tensors[i]);
    return count;
}

int64_t parameters_store_bytes(const Parameters *parameters, Store store)
{
    return (store == STORE_MASTER ? parameters->elements : parameters->trained_elements) * (int64_t)sizeof(float);
}

int64_t parameters_saved_bytes(const Parameters *parameters)
{
    return parameters_store_bytes(parameters, STORE_MASTER) +
           2 * parameters_store_bytes(parameters, STORE_FIRST_MOMENT);
}

typedef struct {
    float *values; /* with room for a multiple of four */
    int64_t count;
    uint64_t key, name_hash;
    float deviation, cutoff;
} Draw;

/* Box and Muller's transform: four normal values a Philox call. */
static void draw_four(const Draw *draw, int64_t group, uint32_t attempt, float values[4])
{
    const RandomBlock block = random_block(draw->key, (uint32_t)group, (uint32_t)(group >> 32) + (attempt << 16),
                                           (uint32_t)draw->name_hash, (uint32_t)(draw->name_hash >> 32));
    for (int j = 0; j < 4; j += 2) {
        const float radius = draw->deviation * sqrtf(-2 * logf((float)((block.word[j] >> 8) + 1) * 0x1p-24f));
        const float angle = (float)(block.word[j + 1] >> 8) * (float)(2 * M_PI * 0x1p-24);
        values[j] = radius * cosf(angle);
        values[j + 1] = radius * sinf(angle);
    }
}

/* A value beyond the cutoff is drawn again. */
static void draw_normals(void *context, int64_t task, int thread)
{
    (void)thread;
    const Draw *draw = context;
    const int64_t end = min_i64((task + 1) * DRAWS_PER_TASK, draw->count);
    for (int64_t i = task * DRAWS_PER_TASK; i < end; i += 4) {
        draw_four(draw, i / 4, 0, draw->values + i);
        for (int j = 0; j < 4 && draw->cutoff > 0; j++) {
            for (uint32_t attempt = 1; fabsf(draw->values[i + j]) > draw->cutoff * draw->deviation; attempt++) {
                float again[4];
                draw_four(draw, i / 4, attempt, again);
                draw->values[i + j] = again[j];
            }
        }
    }
}

void parameters_randomize(const Parameters *parameters, const bool *chosen, uint64_t seed, double deviation,
                          int threads)
{
    Pool *pool = pool_create(threads);
    for (int i = 0; i < parameters->tensor_count; i++) {
        const Tensor *tensor = &parameters->tensors[i];
        if (chosen && !chosen[i])
            continue;
        const int64_t count = tensor_elements(tensor);
        float *values = memory_allocate(round_up(count, 4), sizeof *values);
        if (tensor->role == TENSOR_MATRIX) {
            Draw draw = {values,
                         count,
                         random_key(seed, RANDOM_WEIGHTS),
                         XXH64(tensor->name, strlen(tensor->name), 0),
                         tensor->deviation > 0 ? tensor->deviation : (float)deviation,
                         parameters->cutoff};
            pool_run(pool, divide_up(count, DRAWS_PER_TASK), draw_normals, &draw);
        }
        for (int64_t j = 0; tensor->role == TENSOR_GAIN && j < count; j++)
            values[j] = 1;
        if (tensor->zero_row >= 0)
            memset(values + (int64_t)tensor->zero_row * tensor->columns, 0, (size_t)tensor->columns * sizeof *values);
        parameters_write(parameters, STORE_MASTER, tensor, values);
        free(values);
    }
    pool_destroy(pool);
}

bool parameters_read(const Parameters *parameters, Store store, const Tensor *tensor, float *values, Error *error)
{
    Backend *backend = parameters->backend;
    const int64_t size_bytes = tensor_elements(tensor) * (int64_t)sizeof *values;
    if (tensor->frozen && store != STORE_MASTER) {
        memset(values, 0, (size_t)size_bytes);
        return true;
    }
    const float *from = parameters->stores[store] + tensor->offset;
    if (backend)
        return backend->runtime.download(backend, values, from, size_bytes, error);
    memcpy(values, from, (size_t)size_bytes);
    return true;
}

static void *weight_address(const Parameters *parameters, const Tensor *tensor)
{
    return (char *)parameters->weights + tensor->offset * precision_bytes(parameters->backend->precision);
}

void parameters_write(const Parameters *parameters, Store store, const Tensor *tensor, const float *values)
{
    Backend *backend = parameters->backend;
    assert(!tensor->frozen || store == STORE_MASTER);
    float *address = parameters->stores[store] + tensor->offset;
    backend->runtime.upload(backend, address, values, tensor_elements(tensor) * (int64_t)sizeof *values);
    if (store == STORE_MASTER && backend->precision != PRECISION_FP32)
        backend->ops.convert(backend, weight_address(parameters, tensor), address, tensor->padded_elements);
}

bool parameters_fingerprint(const Parameters *parameters, uint64_t *hash, Error *error)
{
    Backend *backend = parameters->backend;
    float *values = memory_allocate(HASHED_ELEMENTS, sizeof *values);
    bool ok = true;
    *hash = 0;
    for (int64_t first = 0; ok && first < parameters->elements; first += HASHED_ELEMENTS) {
        const int64_t size_bytes = min_i64(parameters->elements - first, HASHED_ELEMENTS) * (int64_t)sizeof *values;
        ok = backend->runtime.download(backend, values, parameters->stores[STORE_MASTER] + first, size_bytes, error);
        *hash = XXH64(values, (size_t)size_bytes, *hash);
    }
    free(values);
    return ok;
}

int64_t parameters_trained_offset(const Parameters *parameters, int number)
{
    while (number < parameters->tensor_count && parameters->tensors[number].frozen)
        number++;
    return number < parameters->tensor_count ? parameters->tensors[number].offset : parameters->trained_elements;
}

float *parameters_address(const Parameters *parameters, Store store, int number)
{
    if (number == NO_TENSOR)
        return NULL;
    const Tensor *tensor = &parameters->tensors[number];
    return tensor->frozen && store != STORE_MASTER ? NULL : parameters->stores[store] + tensor->offset;
}

void *parameters_weight(const Parameters *parameters, int number)
{
    return number == NO_TENSOR ? NULL : weight_address(parameters, &parameters->tensors[number]);
}
