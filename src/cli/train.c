/* train.c: `pretrain --config FILE`, the command that needs no name. */
#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "run/trainer.h"
#include "util/memory.h"

bool command_train(int argc, char **argv, const char *command_list, Error *error)
{
    Config settings;
    bool dry = false;
    const Option options[] = {OPTION_SWITCH("dry-run", &dry, "Check everything, print the plan and change nothing."),
                              {0}};
    char *summary =
        memory_format("Pretrains BERT or ModernBERT. The same command again resumes from the newest checkpoint.\n"
                      "Presets: bert_tiny.cfg, bert_mini.cfg, bert_base.cfg, bert_large.cfg, bert_base_adapter.cfg,\n"
                      "modern_tiny.cfg, modern_mini.cfg and modern_base.cfg.\n\n%s",
                      command_list);
    Arguments arguments = {
        .usage = "[COMMAND] [--config FILE] [--KEY VALUE]...",
        .summary = summary,
        .examples = "  pretrain --config bert_tiny.cfg                  # a short trial on the built-in sample\n"
                    "  pretrain --config bert_base.cfg --data corpus.txt --eval_data held-out.txt --vocab vocab.txt\n"
                    "  pretrain --init google-bert/bert-base-uncased --data domain.txt\n"
                    "  pretrain --config bert_base.cfg --data shards --gpus all\n"
                    "  pretrain --config bert_base.cfg --data shards --dry-run\n"
                    "  pretrain --config bert_base.cfg --data shards --time_limit 12h --out runs/base\n"
                    "  pretrain --config bert_base.cfg --data shards --init runs/base/latest --seq_len 512 \\\n"
                    "           --steps 100000 --out runs/base_512      # a second phase, on longer rows\n",
        .options = options,
        .config = &settings};
    const bool ok = arguments_parse(&arguments, argc, argv, error) &&
                    (dry ? trainer_dry_run(&settings, error) : trainer_run(&settings, &training_signals, error));
    free(summary);
    return ok;
}
