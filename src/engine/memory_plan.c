/* memory_plan.c: fitting a micro-batch into memory. */
#include "engine/memory_plan.h"

#include <assert.h>

#include "util/memory.h"
#include "util/units.h"

/* Beyond these a pass is no faster: the largest GPUs are saturated, and a CPU's activations no longer fit in cache. */
enum { GPU_PASS_TOKENS = 65536, CPU_PASS_TOKENS = 2048 };
/* Two 128 x 128 tiles of a [tokens, hidden] matmul per SM. */
enum { FILLING_ELEMENTS = 2 * 128 * 128, MOST_HINTED_TOKENS = 16384 };
/* Left for cuBLAS, graphs and kernel code, or on the CPU for the rest of the process. */
enum { RESERVE_BYTES = 512 << 20 };

static int64_t usable_bytes(PlanDevice device)
{
    return device.available_bytes - min_i64(RESERVE_BYTES, device.available_bytes / 8);
}

/* Rows per step on the rank with the largest share. */
static int step_rows(const EngineOptions *options)
{
    return (int)divide_up(options->batch_size, max_i64(options->ranks, 1));
}

static EnginePlan plan_rows(EngineOptions options, PlanDevice device, int rows)
{
    options.capacity.rows = rows;
    return engine_plan(&options, device.precision);
}

static bool fits(const EngineOptions *options, PlanDevice device, int rows)
{
    if ((int64_t)rows * options->capacity.seq_len > BATCH_MAX_TOKENS)
        return false;
    const EnginePlan plan = plan_rows(*options, device, rows);
    return plan.state_bytes + plan.activation_bytes <= usable_bytes(device);
}

/* At most `limit`; 0 if not even one row fits. */
static int most_rows(const EngineOptions *options, PlanDevice device, int limit)
{
    int fitting = 0;
    while (fitting < limit) {
        const int rows = fitting + (limit - fitting + 1) / 2;
        if (fits(options, device, rows))
            fitting = rows;
        else
            limit = rows - 1;
    }
    return fitting;
}

/* Micro-batches of equal size share one graph, so give up to a quarter of the size to divide the batch evenly. */
static int split_evenly(int batch_size, int most)
{
    assert(most > 0 && batch_size >= most);
    for (int rows = most; rows && 4 * rows >= 3 * most; rows--)
        if (batch_size % rows == 0)
            return rows;
    return (int)divide_up(batch_size, divide_up(batch_size, most));
}

static bool refuse(const EngineOptions *options, PlanDevice device, int rows, int fitting, Error *error)
{
    const int seq_len = options->capacity.seq_len;
    if ((int64_t)rows * seq_len > BATCH_MAX_TOKENS && fitting)
        return error_set(error, ERROR_INPUT,
                         "micro_batch = %d rows of %d tokens exceeds the limit of %s tokens per pass; the largest that "
                         "fits is %d, or set micro_batch = auto",
                         rows, seq_len, units_count(BATCH_MAX_TOKENS).text, fitting);
    rows = fitting ? rows : 1;
    const EnginePlan plan = plan_rows(*options, device, rows);
    error_write(error, ERROR_INPUT,
                "micro_batch = %d at seq_len = %d needs %s (%s for weights and their state, %s for activations), but "
                "the %s has %s to use",
                rows, seq_len, units_bytes(plan.state_bytes + plan.activation_bytes).text,
                units_bytes(plan.state_bytes).text, units_bytes(plan.activation_bytes).text,
                device.is_gpu ? "GPU" : "machine", units_bytes(usable_bytes(device)).text);
    if (fitting)
        return error_set(error, ERROR_INPUT, "%s; the largest that fits is %d, or set micro_batch = auto",
                         error->message, fitting);
    const bool activations_matter = plan.state_bytes < usable_bytes(device);
    return error_set(error, ERROR_INPUT, "%s; %s%suse a smaller model, or free the memory that other programs hold",
                     error->message,
                     activations_matter && options->training && !options->recompute ? "set recompute = true, " : "",
                     activations_matter ? "lower seq_len, " : "");
}

bool memory_plan_micro_batch(EngineOptions *options, PlanDevice device, int wanted, int earlier, Error *error)
{
    const int fitting = most_rows(options, device, step_rows(options));
    int rows = (int)min_i64(wanted == CONFIG_AUTO ? 1 : wanted, step_rows(options));
    if (!fits(options, device, rows))
        return refuse(options, device, rows, fitting, error);
    if (wanted == CONFIG_AUTO) {
        const int64_t enough = divide_up(device.is_gpu ? GPU_PASS_TOKENS : CPU_PASS_TOKENS, options->capacity.seq_len);
        rows = earlier && earlier <= step_rows(options) && fits(options, device, earlier)
                   ? earlier
                   : split_evenly(step_rows(options), (int)min_i64(fitting, enough));
    }
    options->capacity.rows = rows;
    return true;
}

char *memory_plan_hint(const EngineOptions *options, PlanDevice device, bool automatic)
{
    const int rows = options->capacity.rows, seq_len = options->capacity.seq_len;
    const int64_t tokens = (int64_t)device.multiprocessors * FILLING_ELEMENTS / options->model.hidden_size;
    const int wanted = (int)divide_up(min_i64(tokens, MOST_HINTED_TOKENS), seq_len);
    /* Recomputing costs a third more work, so it is suggested only when memory limits the pass to half of `wanted`. */
    const bool short_of_memory = most_rows(options, device, wanted) < wanted;
    const char *fix = NULL;
    if (!automatic && rows < step_rows(options) && most_rows(options, device, rows + 1) > rows)
        fix = "raise micro_batch, or set it to auto";
    else if (rows == step_rows(options) && !short_of_memory)
        fix = "raise batch_size";
    else if (short_of_memory && !options->recompute && 2 * rows <= wanted)
        fix = "set recompute = true to make room";
    if (rows >= wanted || !fix)
        return NULL;
    return memory_format("a pass of %d x %d tokens leaves much of this GPU idle, and %d rows would fill it; %s", rows,
                         seq_len, wanted, fix);
}
