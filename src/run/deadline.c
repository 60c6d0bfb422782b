/* deadline.c: the decision is made as late as possible, when the speed is best known. */
#include "run/deadline.h"

#include <math.h>

/* Safety margins: the decay may run 5% slower than the steps before it, and the disk is assumed to be slow. */
static const double usable_share = 0.95, disk_bytes_per_s = 100e6;
/* Until an evaluation has been timed, each of its rows is budgeted at half a training row. It really costs about a
 * third. */
static const double evaluation_share = 0.5;
/* The choice cannot be undone, so the speed must first have been measured for this fraction of the remaining time. */
static const double measured_share = 0.05;

void deadline_note_step(Deadline *deadline, int64_t step, double ended)
{
    if (!deadline->first_step) {
        deadline->first_step = step;
        deadline->first_ended = ended;
    }
    deadline->latest_step = step;
    deadline->latest_ended = ended;
}

void deadline_note_evaluation(Deadline *deadline, double seconds)
{
    deadline->latest_ended += seconds;
    deadline->evaluating_seconds += seconds;
    deadline->evaluation_seconds = seconds;
}

/* By default the decay is a fifth of all steps, which is a quarter of the steps before it. */
double deadline_wanted_decay(const Config *config, int64_t step)
{
    return config->decay_steps == CONFIG_AUTO ? (double)step / 4 : config->decay_steps;
}

int deadline_decay_steps(const Deadline *deadline, const Config *config, int64_t step)
{
    const double watched = deadline->latest_ended - deadline->first_ended - deadline->evaluating_seconds;
    const double left = deadline->ends - deadline->latest_ended - (double)deadline->checkpoint_bytes / disk_bytes_per_s;
    if (deadline->latest_step == deadline->first_step || watched < measured_share * left)
        return 0;
    const double step_s = fmax(watched / (double)(deadline->latest_step - deadline->first_step), 1e-9);
    const double evaluation_s = deadline->evaluation_seconds > 0
                                    ? deadline->evaluation_seconds
                                    : evaluation_share * deadline->evaluation_steps * step_s;
    const double with_evaluations_s = step_s + (config->eval_every ? evaluation_s / config->eval_every : 0);
    const double fitting =
        usable_share * (left - evaluation_s) / with_evaluations_s - (double)(step - deadline->latest_step);
    return fitting >= deadline_wanted_decay(config, step) + 1 ? 0 : (int)fmax(fitting, 1);
}
