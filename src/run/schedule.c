/* schedule.c: warm-up, then linear, cosine, constant or warm-up-stable-decay. */
#include "run/schedule.h"

#include <math.h>

enum { LONGEST_AUTO_WARMUP = 10000, OPEN_AUTO_WARMUP = 200 };

static bool resolve_open(Config *config, Error *error)
{
    if (config->warmup_steps == CONFIG_AUTO)
        config->warmup_steps = OPEN_AUTO_WARMUP;
    return (config->schedule == SCHEDULE_WSD && config->time_limit > 0) ||
           error_set(error, ERROR_INPUT, "steps = auto trains to a deadline; add%s%s, or give steps a number",
                     config->schedule == SCHEDULE_WSD ? "" : " --schedule wsd",
                     config->time_limit > 0 ? "" : " --time_limit TIME");
}

bool schedule_resolve(Config *config, Error *error)
{
    if (config->steps == CONFIG_OPEN_STEPS)
        return resolve_open(config, error);
    if (config->warmup_steps == CONFIG_AUTO)
        config->warmup_steps = (int)min_i64(config->steps / 10, LONGEST_AUTO_WARMUP);
    if (config->schedule != SCHEDULE_WSD)
        return true;
    const int after_warmup = (int)max_i64(0, config->steps - config->warmup_steps);
    if (config->decay_steps == CONFIG_AUTO)
        config->decay_steps = (int)min_i64(config->steps / 5, after_warmup);
    return config->decay_steps <= after_warmup ||
           error_set(error, ERROR_INPUT,
                     "warmup_steps = %d and decay_steps = %d come to more than steps = %d; shorten one of them",
                     config->warmup_steps, config->decay_steps, config->steps);
}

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
