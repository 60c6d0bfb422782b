/* main.c: finds the command, runs it, and turns its error into a message and an exit status. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/children.h"
#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/signals.h"
#include "config/suggest.h"
#include "device/machine.h"
#include "device/trial_process.h"
#include "ranks/group.h"
#include "util/memory.h"
#include "util/quote.h"
#include "util/temporary.h"

static CommandFunction run_train, run_completion, run_manual;

static const Command commands[] = {
    {"train", run_train, "trains or resumes; the default command"},
    {"finetune", command_finetune, "trains a model to classify, score, tag or answer, from labelled examples"},
    {"predict", command_predict, "prints a fine-tuned model's answer for each record of a file"},
    {"compare", command_compare, "fine-tunes models on several seeds, and says whether they differ"},
    {"doctor", command_doctor, "says whether this machine can train on a GPU, and if not, why"},
    {"bench", command_bench, "times optimizer steps"},
    {"eval", command_eval, "scores a model on held-out data"},
    {"fill", command_fill, "shows the most likely tokens for each mask in a prompt"},
    {"embed", command_embed, "writes a vector for each line of a file"},
    {"download", command_download, "fetches a model or a dataset from the Hugging Face hub"},
    {"prepare", command_prepare, "turns text or token ids into shards"},
    {"vocab", command_vocab, "trains a WordPiece vocabulary"},
    {"tokenize", command_tokenize, "prints the ids of each line of standard input"},
    {"batches", command_batches, "shows the examples that the model will see"},
    {"completion", run_completion, "prints a completion script for bash, zsh or fish"},
    {"manual", run_manual, "prints the manual page, as roff"},
    {"version", command_version, "prints the version, the CUDA version and the GPU targets"},
    {0},
};

/* The default command's help is also the program's, so it lists the others. */
static bool run_train(int argc, char **argv, Error *error)
{
    char *list = memory_format("Commands (each has its own --help):");
    for (const Command *command = commands; command->name; command++)
        memory_append(&list, "\n  %-10s %s", command->name, command->summary);
    const bool ok = command_train(argc, argv, list, error);
    free(list);
    return ok;
}

static bool run_completion(int argc, char **argv, Error *error)
{
    return command_completion(argc, argv, commands, error);
}

static bool run_manual(int argc, char **argv, Error *error)
{
    return command_manual(argc, argv, commands, error);
}

static bool run_command(const char *name, int argc, char **argv, Error *error)
{
    Suggestion suggestion = {.typed = name};
    for (const Command *command = commands; command->name; command++) {
        if (strcmp(name, command->name) == 0)
            return command->run(argc, argv, error);
        suggest_offer(&suggestion, command->name);
    }
    if (suggestion.best)
        return error_set(error, ERROR_INPUT, "unknown command \"%s\"; did you mean `pretrain %s`?", name,
                         suggestion.best);
    if (strstr(name, ".cfg") || strstr(name, ".json"))
        return error_set(error, ERROR_INPUT, "unknown command \"%s\"; did you mean `pretrain --config %s`?", name,
                         quote_for_shell(name).text);
    return error_set(error, ERROR_INPUT, "unknown command \"%s\"; `pretrain --help` lists the commands", name);
}

static bool dispatch(int argc, char **argv, Error *error)
{
    if (argc < 2)
        return error_set(error, ERROR_INPUT,
                         "nothing to do; try `pretrain --config bert_tiny.cfg`, or see `pretrain --help`");
    if (strcmp(argv[1], "--version") == 0)
        return run_command("version", argc - 1, argv + 1, error);
    if (strcmp(argv[1], TRIAL_PROCESS_COMMAND) == 0)
        return children_serve_trials(error);
    if (strcmp(argv[1], "help") == 0) {
        char *help[] = {argc > 2 ? argv[2] : "train", "--help", NULL};
        return run_command(help[0], 2, help, error);
    }
    if (argv[1][0] == '-')
        return run_command("train", argc, argv, error);
    return run_command(argv[1], argc - 1, argv + 1, error);
}

/* Skips the exit handlers: the main thread may be stuck in a library, and its handlers would wait for that thread. */
static void exit_now(const Error *error)
{
    temporary_remove_all();
    if (error->kind == ERROR_NONE && *error->message)
        fprintf(stderr, "\n%s\n", error->message);
    _exit(error->kind == ERROR_NONE ? EXIT_SUCCESS : failure_report(error));
}

static void prepare_rank(int sockets)
{
    enum { SPARE_DESCRIPTORS = 256 };
    /* With NVLS, NCCL's all-reduce on an NVSwitch differs in its last bits from call to call. */
    setenv("NCCL_NVLS_ENABLE", "0", false);
    const rlim_t wanted = (rlim_t)sockets + SPARE_DESCRIPTORS;
    struct rlimit limit;
    if (!sockets || getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return;
    limit.rlim_cur = limit.rlim_max < wanted ? limit.rlim_max : wanted;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* Lower layers never fork, exit, or change the environment or the limits themselves. They call these. */
static void register_hooks(void)
{
    static const GroupHooks group_hooks = {.prepare = prepare_rank,
                                           .count_gpus = children_count_gpus,
                                           .start_children = children_start_ranks,
                                           .end_children = children_end_ranks,
                                           .exit_now = exit_now};
    group_set_hooks(&group_hooks);
    machine_set_gpu_lister(children_list_gpus);
    trial_process_set_runner(children_run_trials);
}

int main(int argc, char **argv)
{
    register_hooks();
    signals_remove_temporary_files();
    Error error = {0};
    bool ok = dispatch(argc, argv, &error);
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = error_set(&error, ERROR_SYSTEM, "cannot write to standard output: %s", strerror(errno));
    return ok ? EXIT_SUCCESS : failure_report(&error);
}
