/* rig.c: guarded buffers, reruns and comparison. */
#include "tests/ops/rig.h"

#include <inttypes.h>
#include <stdlib.h>

#include "util/half.h"
#include "util/memory.h"

enum { GUARD_BYTES = 256 + 16, NAN_BYTE = 0xff, GARBAGE_BYTE = 0x4b };

static const BatchHeader HEADER = {.step = 70001, .first_row = 66003};

double rounding_unit(Precision precision)
{
    return precision == PRECISION_FP32 ? FP32_UNIT : precision == PRECISION_BF16 ? 0x1p-8 : 0x1p-11;
}

/* Hardware may flush fp32 and bf16 subnormals to zero. */
double rounding_floor(Precision precision)
{
    return precision == PRECISION_FP16 ? 0x1p-25 : 0x1p-126;
}

static void store(Precision precision, void *bytes, int64_t index, float value)
{
    if (precision == PRECISION_FP32)
        ((float *)bytes)[index] = value;
    else
        ((uint16_t *)bytes)[index] = precision == PRECISION_BF16 ? bf16_from_float(value) : fp16_from_float(value);
}

static float load(Precision precision, const void *bytes, int64_t index)
{
    if (precision == PRECISION_FP32)
        return ((const float *)bytes)[index];
    const uint16_t half = ((const uint16_t *)bytes)[index];
    return precision == PRECISION_BF16 ? bf16_to_float(half) : fp16_to_float(half);
}

double round_to(Precision precision, double value)
{
    if (precision == PRECISION_FP32)
        return (float)value;
    uint16_t half = 0;
    store(precision, &half, 0, (float)value);
    return load(precision, &half, 0);
}

Rig *rig_begin(const Target *target)
{
    Rig *rig = memory_allocate(1, sizeof *rig);
    rig->target = target;
    rig->backend = target->backend;
    rig->random = random_stream(1, RANDOM_WEIGHTS, 0, 0);
    return rig;
}

static void assert_no_stray_change(const Rig *rig)
{
    for (int i = 0; i < rig->buffer_count; i++)
        if (rig->buffers[i].awaits_check)
            fail_msg("the operation changed %s, which it should only read", rig->buffers[i].name);
}

static char *image_of(const Buffer *buffer)
{
    return (char *)buffer->device - GUARD_BYTES;
}

void rig_end(Rig *rig)
{
    assert_no_stray_change(rig);
    for (int i = 0; i < rig->buffer_count; i++) {
        const Buffer *buffer = &rig->buffers[i];
        rig->backend->runtime.release(rig->backend, buffer->allocation);
        free(buffer->before);
        free(buffer->after);
        free(buffer->bytes);
    }
    free(rig);
}

/* Approximately normal: the sum of a word's four bytes, and a fraction so that all bits of a float are in use. */
double rig_normal(Rig *rig)
{
    const uint32_t word = random_u32(&rig->random);
    const uint32_t sum = (word & 255) + (word >> 8 & 255) + (word >> 16 & 255) + (word >> 24);
    return (sum + word * 0x1p-32 - 510.5) / 147.8;
}

int32_t rig_below(Rig *rig, int64_t bound)
{
    return (int32_t)random_below(&rig->random, (uint64_t)bound);
}

static Buffer *add_buffer(Rig *rig, const char *name, int64_t size_bytes, int skew_bytes)
{
    assert_true(rig->buffer_count < RIG_MAX_BUFFERS);
    Error error = {0};
    char *memory =
        rig->backend->runtime.allocate(rig->backend, skew_bytes + GUARD_BYTES + size_bytes + GUARD_BYTES, &error);
    assert_succeeds(memory, error);
    Buffer *buffer = &rig->buffers[rig->buffer_count++];
    *buffer = (Buffer){
        .name = name, .allocation = memory, .device = memory + skew_bytes + GUARD_BYTES, .size_bytes = size_bytes};
    buffer->bytes = memory_allocate(size_bytes, 1);
    return buffer;
}

Buffer *rig_bytes(Rig *rig, const char *name, const void *bytes, int64_t size_bytes)
{
    Buffer *buffer = add_buffer(rig, name, size_bytes, 0);
    memcpy(buffer->bytes, bytes, (size_t)size_bytes);
    return buffer;
}

Buffer *rig_indices(Rig *rig, const char *name, int64_t count)
{
    return add_buffer(rig, name, count * (int64_t)sizeof(int32_t), 4);
}

/* Blank if `stddev` is NaN. */
static Buffer *add_numbers(Rig *rig, const char *name, Precision precision, int64_t count, double stddev)
{
    Buffer *buffer = add_buffer(rig, name, count * precision_bytes(precision), 0);
    buffer->precision = precision;
    buffer->count = count;
    buffer->is_blank = isnan(stddev);
    buffer->before = memory_allocate(count, sizeof(double));
    buffer->after = memory_allocate(count, sizeof(double));
    for (int64_t i = 0; i < count && !buffer->is_blank; i++)
        buffer->before[i] = stddev * rig_normal(rig);
    return buffer;
}

Buffer *rig_tensor(Rig *rig, const char *name, int64_t count, double stddev)
{
    return add_numbers(rig, name, rig->backend->precision, count, stddev);
}

Buffer *rig_floats(Rig *rig, const char *name, int64_t count, double stddev)
{
    return add_numbers(rig, name, PRECISION_FP32, count, stddev);
}

Buffer *rig_blank_tensor(Rig *rig, const char *name, int64_t count)
{
    return rig_tensor(rig, name, count, NAN);
}

Buffer *rig_blank_floats(Rig *rig, const char *name, int64_t count)
{
    return rig_floats(rig, name, count, NAN);
}

Buffer *rig_scratch_floats(Rig *rig, const char *name, int64_t count)
{
    Buffer *buffer = rig_blank_floats(rig, name, count);
    buffer->is_scratch = true;
    return buffer;
}

Buffer *rig_blank_bytes(Rig *rig, const char *name, int64_t size_bytes)
{
    Buffer *buffer = add_buffer(rig, name, size_bytes, 0);
    buffer->is_blank = true;
    return buffer;
}

Buffer *rig_private(Rig *rig, const char *name, int64_t size_bytes)
{
    Buffer *buffer = rig_blank_bytes(rig, name, size_bytes);
    buffer->is_private = true;
    return buffer;
}

Dropout rig_dropout(Rig *rig, double probability)
{
    if (probability == 0)
        return (Dropout){0};
    return (Dropout){.threshold = dropout_threshold(probability),
                     .site = 40003,
                     .key = random_key(0xfedcba9876543210, RANDOM_DROPOUT),
                     .header = rig_bytes(rig, "header", &HEADER, sizeof HEADER)->device};
}

static double factor_of(const Dropout *dropout, uint32_t word, int byte)
{
    return (word >> 8 * byte & 255) >= dropout->threshold ? 256.0 / (256 - dropout->threshold) : 0;
}

double rig_feature_factor(const Dropout *dropout, int64_t row, int64_t column, int feature)
{
    if (!dropout->threshold)
        return 1;
    const RandomBlock block = dropout_feature_block(dropout, HEADER, (uint32_t)row, (uint32_t)column, feature / 16);
    return factor_of(dropout, block.word[feature % 16 / 4], feature % 4);
}

double rig_attention_factor(const Dropout *dropout, int row, int head, int query, int key)
{
    if (!dropout->threshold)
        return 1;
    const RandomBlock block = dropout_attention_block(dropout, HEADER, row, head, query, key);
    return factor_of(dropout, block.word[query % 32 / 8], key % 32 / 8);
}

static void prepare(Buffer *buffer)
{
    for (int64_t i = 0; i < buffer->count; i++) {
        if (!buffer->has_run)
            store(buffer->precision, buffer->bytes, i, (float)buffer->before[i]);
        buffer->before[i] = load(buffer->precision, buffer->bytes, i);
    }
}

static void set_guards_forbidden(const Rig *rig, bool on)
{
    for (int i = 0; i < rig->buffer_count && rig->target->set_forbidden; i++) {
        const Buffer *buffer = &rig->buffers[i];
        rig->target->set_forbidden(image_of(buffer), GUARD_BYTES, on);
        rig->target->set_forbidden((char *)buffer->device + buffer->size_bytes, GUARD_BYTES, on);
    }
}

/* Leaves each buffer's contents, between its guards, in `images`. */
static void run_once(const Rig *rig, void (*queue)(Backend *backend, const void *call), const void *call, int filler,
                     uint8_t **images)
{
    Backend *backend = rig->backend;
    Error error = {0};
    for (int i = 0; i < rig->buffer_count; i++) {
        const Buffer *buffer = &rig->buffers[i];
        const int64_t image_bytes = GUARD_BYTES + buffer->size_bytes + GUARD_BYTES;
        images[i] = memset(memory_allocate(image_bytes, 1), filler, (size_t)image_bytes);
        if (!buffer->is_blank)
            memcpy(images[i] + GUARD_BYTES, buffer->bytes, (size_t)buffer->size_bytes);
        backend->runtime.upload(backend, image_of(buffer), images[i], image_bytes);
    }
    assert_succeeds(backend->runtime.wait(backend, &error), error);
    set_guards_forbidden(rig, true);
    queue(backend, call);
    assert_succeeds(backend->runtime.wait(backend, &error), error);
    set_guards_forbidden(rig, false);
    for (int i = 0; i < rig->buffer_count; i++) {
        const Buffer *buffer = &rig->buffers[i];
        const int64_t end = GUARD_BYTES + buffer->size_bytes;
        assert_succeeds(backend->runtime.download(backend, images[i], image_of(buffer), end + GUARD_BYTES, &error),
                        error);
        for (int at = 0; at < GUARD_BYTES; at++)
            if (images[i][at] != filler || images[i][end + at] != filler)
                fail_msg("the operation wrote %s %s", images[i][at] != filler ? "before" : "past", buffer->name);
    }
}

static void keep_result(Buffer *buffer, const uint8_t *first, const uint8_t *second)
{
    const bool is_checked = !buffer->is_scratch && !buffer->is_private;
    for (int64_t at = 0; at < buffer->size_bytes && is_checked; at++) {
        if (first[at] == second[at] || (buffer->ignored && buffer->ignored[at / precision_bytes(buffer->precision)]))
            continue;
        if (!buffer->count)
            fail_msg("%s differs between two runs, at byte %" PRId64, buffer->name, at);
        const int64_t index = at / precision_bytes(buffer->precision);
        fail_msg("%s[%" PRId64 "] is %.9g in one run and %.9g in the next", buffer->name, index,
                 load(buffer->precision, first, index), load(buffer->precision, second, index));
    }
    buffer->awaits_check = is_checked && memcmp(buffer->bytes, first, (size_t)buffer->size_bytes) != 0;
    memcpy(buffer->bytes, first, (size_t)buffer->size_bytes);
    for (int64_t i = 0; i < buffer->count; i++)
        buffer->after[i] = load(buffer->precision, first, i);
    buffer->has_run = true;
    buffer->is_blank = buffer->is_scratch;
}

void rig_run(Rig *rig, void (*queue)(Backend *backend, const void *call), const void *call)
{
    assert_no_stray_change(rig);
    for (int i = 0; i < rig->buffer_count; i++)
        prepare(&rig->buffers[i]);
    uint8_t *images[2][RIG_MAX_BUFFERS] = {{NULL}};
    for (int run = 0; run < 2; run++) {
        if (rig->target->set_reversed)
            rig->target->set_reversed(run == 1);
        run_once(rig, queue, call, run ? GARBAGE_BYTE : NAN_BYTE, images[run]);
    }
    for (int i = 0; i < rig->buffer_count; i++) {
        keep_result(&rig->buffers[i], images[0][i] + GUARD_BYTES, images[1][i] + GUARD_BYTES);
        free(images[0][i]);
        free(images[1][i]);
    }
}

void rig_expect(Buffer *buffer, int64_t index, Expected expected)
{
    const double found = buffer->after[index];
    const double allowed = maybe_rounded(buffer->precision, expected).tolerance;
    if (!(fabs(found - expected.value) <= allowed))
        fail_msg("%s[%" PRId64 "] is %.9g, not %.9g: off by %.3g where %.3g is allowed", buffer->name, index, found,
                 expected.value, fabs(found - expected.value), allowed);
    buffer->awaits_check = false;
}

void rig_expect_unchanged(const Buffer *buffer, int64_t index)
{
    if (buffer->after[index] != buffer->before[index])
        fail_msg("%s[%" PRId64 "] changed from %.9g to %.9g", buffer->name, index, buffer->before[index],
                 buffer->after[index]);
}

const void *rig_result(Buffer *buffer)
{
    buffer->awaits_check = false;
    return buffer->bytes;
}

void assert_near(const char *name, double found, double expected, double relative_tolerance)
{
    if (!fixture_is_within(found, expected, relative_tolerance * fabs(expected)))
        fail_msg("%s is %.9g, not %.9g", name, found, expected);
}
