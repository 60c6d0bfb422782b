/* deadline.c: the choice is put off as long as it can be, since the pace is then best known. */
#include "train/deadline.h"

#include <math.h>

/* The decay may run a twentieth slower than the steps before it. An evaluation is a forward pass, or a third of a step,
 * and is allowed half. The disk is taken to be a slow one. */
static const double usable_share = 0.95, evaluation_share = 0.5, disk_bytes_per_s = 100e6;
/* Steps that a GPU has queued and not yet done. */
enum { STEPS_IN_FLIGHT = 2 };

int deadline_decay_steps(const Config *config, int64_t step, Outlook outlook)
{
    const double seconds = outlook.seconds_left - (double)outlook.checkpoint_bytes / disk_bytes_per_s;
    const double fitting = usable_share * seconds / fmax(outlook.step_seconds, 1e-9) -
                           evaluation_share * outlook.evaluation_steps - STEPS_IN_FLIGHT;
    /* A quarter of the steps so far is a fifth of all. */
    const double wanted = config->decay_steps == CONFIG_AUTO ? (double)step / 4 : config->decay_steps;
    return fitting >= wanted + 1 ? 0 : (int)fmax(fitting, 1);
}
