/* parameters.c: the table of tensors, their place on the device, and copies to and from it. */
#include "model/parameters.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "util/memory.h"

enum { ALIGNED_ELEMENTS = 128, HASHED_ELEMENTS = 1 << 22 };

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

/* Assigns offsets to the frozen or to the trained tensors, and returns the end offset. */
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
    for (int store = 0; store < (training ? STORE_COUNT : STORE_MASTER + 1); store++)
        parameters->stores[store] = arena_take(arena, parameters_store_bytes(parameters, store), 1);
    parameters->weights = arena->precision != PRECISION_FP32 ? arena_take_tensor(arena, parameters->elements, 1) : NULL;
    parameters->chunk_count = 0;
    for (int i = 0; i < parameters->tensor_count; i++)
        parameters->chunk_count += tensor_chunks(&parameters->tensors[i]);
    parameters->chunks = arena_take(arena, parameters->chunk_count, sizeof(UpdateChunk));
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
    if (parameters->weights)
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

static void *weight_address(const Parameters *parameters, int64_t offset)
{
    if (!parameters->weights)
        return parameters->stores[STORE_MASTER] + offset;
    return (char *)parameters->weights + offset * precision_bytes(parameters->backend->precision);
}

void parameters_write_part(const Parameters *parameters, Store store, const Tensor *tensor, int64_t first,
                           int64_t count, const float *values)
{
    Backend *backend = parameters->backend;
    assert(!tensor->frozen || store == STORE_MASTER);
    float *address = parameters->stores[store] + tensor->offset + first;
    backend->runtime.upload(backend, address, values, count * (int64_t)sizeof *values);
    if (store == STORE_MASTER && parameters->weights)
        backend->ops.convert(backend, weight_address(parameters, tensor->offset + first), address, round_up(count, 8));
}

void parameters_write(const Parameters *parameters, Store store, const Tensor *tensor, const float *values)
{
    parameters_write_part(parameters, store, tensor, 0, tensor_elements(tensor), values);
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
    return number == NO_TENSOR ? NULL : weight_address(parameters, parameters->tensors[number].offset);
}
