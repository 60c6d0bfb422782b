/* memory_plan.c: fitting a micro-batch into memory. */
#include "engine/memory_plan.h"

#include <assert.h>
#include <stdlib.h>

#include "util/memory.h"
#include "util/units.h"

/* Beyond these a pass is no faster: the largest GPUs are saturated, and a CPU's activations no longer fit in cache. */
enum { GPU_PASS_TOKENS = 65536, CPU_PASS_TOKENS = 2048 };
/* Two 128 x 128 tiles of a [tokens, hidden] matmul per SM. */
enum { FILLING_ELEMENTS = 2 * 128 * 128, MOST_HINTED_TOKENS = 16384 };
/* Left for cuBLAS, graphs and kernel code, or on the CPU for the rest of the process. */
enum { RESERVE_BYTES = 512 << 20 };
enum { SHORTEST_ADVISED_SEQ_LEN = 16 };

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

static EngineOptions with_recompute(EngineOptions options)
{
    options.recompute |= options.training;
    return options;
}

/* Halves seq_len until one row fits; 0 if none does. The slots are not scaled down with it, which errs on the safe
 * side. */
static int fitting_seq_len(EngineOptions options, PlanDevice device)
{
    BatchShape *shape = &options.capacity;
    while ((shape->seq_len /= 2) >= SHORTEST_ADVISED_SEQ_LEN) {
        for (int group = 0; group < BATCH_SLOT_GROUPS; group++)
            shape->slots_per_row[group] = (int)min_i64(shape->slots_per_row[group], shape->seq_len);
        if (fits(&options, device, 1))
            return shape->seq_len;
    }
    return 0;
}

/* For when not even one row fits. A setting is named only if it makes room by itself. The caller frees the text. */
static char *list_remedies(const EngineOptions *options, PlanDevice device)
{
    const EngineOptions recomputing = with_recompute(*options);
    char *remedies = memory_format("%s", fits(&recomputing, device, 1) ? "set recompute = true, " : "");
    const int seq_len = fitting_seq_len(*options, device);
    if (seq_len)
        memory_append(&remedies, "lower seq_len to %d, ", seq_len);
    memory_append(&remedies, "use a smaller model, or free the memory that other programs hold");
    if (!device.is_gpu)
        memory_append(&remedies, ". In a job or a container, raise its limit (Slurm's --mem, Docker's --memory)");
    return remedies;
}

static bool refuse(const EngineOptions *options, PlanDevice device, int asked_rows, int fitting, Error *error)
{
    const int seq_len = options->capacity.seq_len, rows = fitting ? asked_rows : 1;
    if ((int64_t)rows * seq_len > BATCH_MAX_TOKENS && fitting)
        return error_set(error, ERROR_INPUT,
                         "micro_batch = %d rows of %d tokens exceeds the limit of %s tokens per pass; the largest that "
                         "fits is %d, or set micro_batch = auto",
                         rows, seq_len, units_count(BATCH_MAX_TOKENS).text, fitting);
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
    char *remedies = list_remedies(options, device);
    error_write(error, ERROR_INPUT, "%s; %s%s", error->message,
                asked_rows > 1 ? "set micro_batch = auto, and also " : "", remedies);
    free(remedies);
    return false;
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
    const int filling = (int)divide_up(min_i64(tokens, MOST_HINTED_TOKENS), seq_len);
    const EngineOptions recomputing = with_recompute(*options);
    const int fitting = most_rows(options, device, filling), recomputed = most_rows(&recomputing, device, filling);
    /* Recomputing costs a third more work, so it is suggested only if it doubles the pass. */
    const bool recomputes = recomputed >= 2 * fitting;
    const int advised = recomputes ? recomputed : fitting;
    const bool needs_batch = advised > step_rows(options);
    /* `auto` gives up some rows on purpose, to split the batch evenly. */
    if (advised <= rows || (automatic && !needs_batch && advised < 2 * rows))
        return NULL;
    char *hint =
        memory_format("a pass of %d x %d tokens leaves much of this GPU idle, and %d rows would fill it; %sraise ",
                      rows, seq_len, filling, recomputes ? "set recompute = true, and " : "");
    if (needs_batch)
        memory_append(&hint, "batch_size to %d and ", advised * (int)max_i64(options->ranks, 1));
    /* Named even under `auto`, which keeps its earlier choice on a resume. */
    memory_append(&hint, "micro_batch to %d%s", advised, needs_batch ? ", in a new run" : "");
    return hint;
}
