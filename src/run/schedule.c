/* schedule.c: warm-up, then linear, cosine, constant or warm-up-stable-decay. */
#include "run/schedule.h"

#include <math.h>

/* Both factors depend on the steps already done, so the first step of a warm-up has rate 0 and the last of a decay does
 * not. */
static double decay_factor(const Config *config, int64_t done)
{
    if (config->schedule == SCHEDULE_CONSTANT || config->steps == CONFIG_OPEN_STEPS)
        return 1;
    const int64_t start = config->schedule == SCHEDULE_WSD ? config->steps - config->decay_steps : config->warmup_steps;
    if (done < start)
        return 1;
    const double length = (double)max_i64(1, config->steps - start);
    if (config->schedule == SCHEDULE_LINEAR)
        return (double)(config->steps - done) / length;
    return 0.5 * (1 + cos(M_PI * ((double)(done - start) / length)));
}

/* Only a deadline can begin the decay within the warm-up. */
double schedule_rate(const Config *config, int64_t step)
{
    const int64_t done = step - 1;
    const double warmup_factor = done < config->warmup_steps ? (double)done / config->warmup_steps : 1;
    return config->learning_rate * (warmup_factor * decay_factor(config, done));
}
