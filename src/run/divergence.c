/* divergence.c: the limit on the loss, and the count of failed steps. */
#include "run/divergence.h"

#include <inttypes.h>
#include <math.h>

#include "util/log.h"

enum { MOST_FAILED_STEPS = 10 };

static bool fail(const Divergence *divergence, const char *symptom, Error *error)
{
    return error_set(error, ERROR_SYSTEM, "the run has diverged: %s; lower learning_rate or raise warmup_steps%s",
                     symptom, divergence->is_fp16 ? ", or use another precision than fp16" : "");
}

bool divergence_exceeds_limit(const Divergence *divergence, const Losses *losses)
{
    const Tally tally = losses->groups[0];
    return divergence->loss_limit > 0 && tally.loss > divergence->loss_limit * (double)tally.count;
}

bool divergence_check_finite(const Divergence *divergence, const Losses *losses, Error *error)
{
    return isfinite(losses_sum(losses)) || fail(divergence, "its loss is no longer finite", error);
}

bool divergence_check_step(Divergence *divergence, int64_t step, const StepReport *report, Error *error)
{
    const Tally tally = report->losses.groups[0];
    /* The limit is three times the loss of a uniform guess, or twice the first loss if large initial weights make that
     * higher. */
    if (divergence->loss_limit == 0 && tally.count)
        divergence->loss_limit = fmax(3 * log(divergence->classes), 2 * tally.loss / (double)tally.count);
    const bool skipped = report->decision.skipped;
    if (skipped && report->scaler.loss_scale > 1)
        log_info("step %" PRId64 " overflowed fp16 and was skipped; the loss scale is now %.0f", step,
                 report->scaler.loss_scale);
    else if (!skipped && !divergence_exceeds_limit(divergence, &report->losses))
        divergence->failed_steps = 0;
    else if (++divergence->failed_steps == 1)
        log_warning("step %" PRId64 " %s", step,
                    skipped ? "was skipped, because its gradient is not finite"
                            : "has a loss far above a uniform guess's");
    return divergence->failed_steps < MOST_FAILED_STEPS ||
           fail(divergence, skipped ? "its gradients are no longer finite" : "its loss has blown up", error);
}
