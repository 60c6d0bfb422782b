/* loader_speed.c: takes batches from the loader as fast as it makes them, and prints the tokens per second of processor
 * time as JSON. It takes the keys of training, and --steps. */
#include <stdio.h>
#include <time.h>

#include "cli/arguments.h"
#include "data/rows/loader.h"
#include "run/corpus.h"

static bool measure(const Config *config, const Sampler *sampler, Error *error)
{
    const clock_t started = clock();
    Loader *loader = loader_start(sampler, config->batch_size, 1, config->steps, error);
    int steps = 0;
    while (loader && steps < config->steps && loader_next(loader, error))
        steps++;
    loader_stop(loader);
    const double seconds = (double)(clock() - started) / CLOCKS_PER_SEC;
    if (steps == config->steps)
        printf("{\"tokens_per_s\": %.0f}\n", (double)steps * config->batch_size * config->seq_len / seconds);
    return steps == config->steps;
}

int main(int argc, char **argv)
{
    Config config;
    Corpus corpus = {0};
    Error error = {0};
    Arguments arguments = {.usage = "--data D --steps N", .summary = "Times the loader.", .config = &config};
    const bool parsed = arguments_parse(&arguments, argc, argv, &error);
    Plan *plan = plan_create(&config);
    const bool ok = parsed && corpus_open(&corpus, plan, &pretraining_objective, NULL, &error) &&
                    measure(&config, corpus.sampler, &error);
    corpus_close(&corpus);
    plan_destroy(plan);
    if (!ok)
        fprintf(stderr, "error: %s\n", error.message);
    return (int)error.kind;
}
