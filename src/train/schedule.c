/* schedule.c: warm-up, then linear, cosine, constant or warm-up-stable-decay. */
#include "train/schedule.h"

#include <math.h>

enum { LONGEST_AUTO_WARMUP = 10000 };

bool schedule_resolve(Config *config, Error *error)
{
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

/* The factor depends on the steps already done, so the first step of a warm-up has rate 0 and the last of a decay does
 * not. */
static double rate_factor(const Config *config, int64_t done)
{
    if (done < config->warmup_steps)
        return (double)done / config->warmup_steps;
    const int64_t start = config->schedule == SCHEDULE_WSD ? config->steps - config->decay_steps : config->warmup_steps;
    if (config->schedule == SCHEDULE_CONSTANT || done < start)
        return 1;
    const double length = (double)max_i64(1, config->steps - start);
    if (config->schedule == SCHEDULE_LINEAR)
        return (double)(config->steps - done) / length;
    return 0.5 * (1 + cos(M_PI * ((double)(done - start) / length)));
}

double schedule_rate(const Config *config, int64_t step)
{
    return config->learning_rate * rate_factor(config, step - 1);
}
