/* rig.h: device buffers for one case, and the checks that every operation must pass.
 *
 * A case makes buffers, calls rig_run, and then states what each output should hold. The rig runs the operation twice
 * from the same inputs. Outputs and the guard bytes around each buffer start as NaN the first time and as finite
 * garbage the second, and both runs must give the same bits. A buffer that the case does not check must not change. */
#ifndef PRETRAIN_TESTS_RIG_H
#define PRETRAIN_TESTS_RIG_H

#include <math.h>

#include "tests/ops/target.h"

enum { RIG_MAX_BUFFERS = 32 };

/* Half the gap between 1 and the next float. */
#define FP32_UNIT 0x1p-24

typedef struct {
    const char *name;
    void *device;   /* aligned to 16 bytes and no more */
    int64_t count;  /* of numbers; 0 for plain bytes */
    double *before; /* what the last run started from; a case may edit it until the buffer's first run */
    double *after;  /* what the last run left */
    void *bytes;    /* the same, as stored; a case may edit plain bytes until their first run */

    void *allocation;
    Precision precision;
    int64_t size_bytes;
    bool is_blank, is_scratch, is_private, has_run, awaits_check;
    const bool *ignored; /* [count], or NULL: outputs that may be left unwritten */
} Buffer;

typedef struct {
    const Target *target;
    Backend *backend;
    RandomStream random;
    Buffer buffers[RIG_MAX_BUFFERS];
    int buffer_count;
} Rig;

/* An exact result, and the error that fp32 arithmetic may add before the result is rounded for storage. */
typedef struct {
    double value, tolerance;
} Expected;

/* A sum that also tracks the magnitude of its terms, to bound the error under cancellation. */
typedef struct {
    double value, magnitude, tolerance;
    int64_t terms;
} Sum;

static inline void sum_add(Sum *sum, double term, double tolerance)
{
    sum->value += term;
    sum->magnitude += fabs(term);
    sum->tolerance += tolerance;
    sum->terms++;
}

/* The error bound of an fp32 sum in any order, relative to the sum of the terms' magnitudes. Roundings add up like a
 * random walk. */
static inline double sum_unit(int64_t terms)
{
    return (4 + 2 * sqrt((double)terms)) * FP32_UNIT;
}

static inline Expected sum_result(Sum sum)
{
    return (Expected){sum.value, sum.tolerance + sum_unit(sum.terms) * sum.magnitude};
}

/* Rounding x to `precision` moves it by at most unit * |x| + floor. */
double rounding_unit(Precision precision);
double rounding_floor(Precision precision);
double round_to(Precision precision, double value);

/* For an intermediate value that a back end may round. */
static inline Expected maybe_rounded(Precision precision, Expected exact)
{
    return (Expected){exact.value, exact.tolerance + rounding_unit(precision) * (fabs(exact.value) + exact.tolerance) +
                                       rounding_floor(precision)};
}

Rig *rig_begin(const Target *target);
void rig_end(Rig *rig);

double rig_normal(Rig *rig);
int32_t rig_below(Rig *rig, int64_t bound);

/* Normally distributed numbers, in the back end's precision or in fp32. */
Buffer *rig_tensor(Rig *rig, const char *name, int64_t count, double stddev);
Buffer *rig_floats(Rig *rig, const char *name, int64_t count, double stddev);
/* Outputs, of which every element must be written, and memory that the operation may use as it likes. */
Buffer *rig_blank_tensor(Rig *rig, const char *name, int64_t count);
Buffer *rig_blank_floats(Rig *rig, const char *name, int64_t count);
Buffer *rig_scratch_floats(Rig *rig, const char *name, int64_t count);
Buffer *rig_blank_bytes(Rig *rig, const char *name, int64_t size_bytes);
/* What a forward pass saves for its backward pass, in any format. It is not checked. */
Buffer *rig_private(Rig *rig, const char *name, int64_t size_bytes);
/* Plain bytes: `count` int32 entries, aligned to only 4 bytes, for the case to fill; or a copy of `bytes`. */
Buffer *rig_indices(Rig *rig, const char *name, int64_t count);
Buffer *rig_bytes(Rig *rig, const char *name, const void *bytes, int64_t size_bytes);

/* An absent buffer is a NULL pointer to an operation and zeros to a reference. */
static inline void *device_of(const Buffer *buffer)
{
    return buffer ? buffer->device : NULL;
}

static inline double input_at(const Buffer *buffer, int64_t index)
{
    return buffer ? buffer->before[index] : 0;
}

/* Dropout at `probability`, with a step, first row, site and key that are far from zero. */
Dropout rig_dropout(Rig *rig, double probability);
/* What dropout multiplies an element by: 0 or the inverse of the keep rate. */
double rig_feature_factor(const Dropout *dropout, int64_t row, int64_t column, int feature);
double rig_attention_factor(const Dropout *dropout, int row, int head, int query, int key);

/* Each run starts from what the one before left. */
void rig_run(Rig *rig, void (*queue)(Backend *backend, const void *call), const void *call);

/* Allows the tolerance and one rounding. */
void rig_expect(Buffer *buffer, int64_t index, Expected expected);
/* For an element that the operation must not write, in a buffer that is not blank. */
void rig_expect_unchanged(const Buffer *buffer, int64_t index);
/* The plain bytes that the run left, which the caller then checks. */
const void *rig_result(Buffer *buffer);

void assert_near(const char *name, double found, double expected, double relative_tolerance);

#endif
