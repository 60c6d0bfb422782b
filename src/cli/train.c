/* train.c: `pretrain --config FILE`, the command that needs no name, and `pretrain finetune`, which runs the same
 * trainer. */
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "config/keys.h"
#include "run/checkpoint/saved_config.h"
#include "run/trainer.h"
#include "util/log.h"
#include "util/quote.h"

/* Any of these flags describes a run, which may differ from the one in the folder. */
static bool describes_a_run(const Config *settings)
{
    for (const Key *key = config_keys; key->name; key++)
        if (key_source(key, settings) == SOURCE_FLAG &&
            (key->change == CHANGE_REFUSED || key->offset == offsetof(Config, data)))
            return true;
    return *settings->file;
}

/* `--out RUN` without a config resumes that run with its own settings, apart from those that stopped its last start or
 * would refuse this one. */
static bool take_own_settings(Config *settings, Error *error)
{
    if (!*settings->out || describes_a_run(settings))
        return true;
    if (!saved_config_exists(settings->out) && config_fine_tunes(settings))
        return true;
    if (!saved_config_exists(settings->out)) {
        log_warning("%s: holds no run to resume, so this starts a new one with the default settings", settings->out);
        return true;
    }
    if (!saved_config_load(settings->out, settings, error) ||
        !key_set(key_find("stop_after"), settings, "never", SOURCE_FILE, error) ||
        (suggest_same_name(settings->resume, "never") &&
         !key_set(key_find("resume"), settings, "auto", SOURCE_FILE, error)))
        return false;
    if (!*settings->data || dataset_check_path(settings->data, error))
        return true;
    return error_set(
        error, ERROR_INPUT,
        "%s: data: %s. Run this where the run was started, or give `--config %s --out %s` and the paths as flags",
        settings->file, error->message, quote_for_shell(settings->file).text, quote_for_shell(settings->out).text);
}

static bool train(Config *settings, bool dry, Error *error)
{
    return take_own_settings(settings, error) &&
           (dry ? trainer_dry_run(settings, error) : trainer_run(settings, &training_signals, error));
}

bool command_train(int argc, char **argv, const char *command_list, Error *error)
{
    Config settings;
    bool dry = false;
    const Option options[] = {OPTION_SWITCH("dry-run", &dry, "Check everything, print the plan and change nothing."),
                              {0}};
    Arguments arguments = {
        .usage = "[COMMAND] [--config FILE] [--KEY VALUE]...",
        .summary = "Pretrains BERT, ModernBERT, RoBERTa, XLM-R, CamemBERT or DistilBERT. The same command again\n"
                   "resumes from the newest checkpoint.\n"
                   "Presets: bert_tiny.cfg, bert_mini.cfg, bert_base.cfg, bert_large.cfg, bert_base_adapter.cfg,\n"
                   "roberta_base.cfg, modern_tiny.cfg, modern_mini.cfg and modern_base.cfg.",
        .command_list = command_list,
        .examples = "  pretrain --config bert_tiny.cfg                  # a short trial on the built-in sample\n"
                    "  pretrain --config bert_base.cfg --data corpus.txt --eval_data held-out.txt --vocab vocab.txt\n"
                    "  pretrain --init google-bert/bert-base-uncased --data domain.txt\n"
                    "  pretrain --config bert_base.cfg --data shards --gpus all\n"
                    "  pretrain --config bert_base.cfg --data shards --dry-run\n"
                    "  pretrain --config bert_base.cfg --data shards --time_limit 12h --out runs/base\n"
                    "  pretrain --out runs/base                         # resumes that run with its own settings\n"
                    "  pretrain --config bert_base.cfg --data shards --init runs/base/latest --seq_len 512 \\\n"
                    "           --steps 100000 --out runs/base_512      # a second phase, on longer rows\n",
        .options = options,
        .config = &settings};
    return arguments_parse(&arguments, argc, argv, error) && train(&settings, dry, error);
}

const KeyHelp finetune_key_help[] = {
    {"init", "MODEL", "A checkpoint, a Hugging Face model folder, or a model's name in the Hugging Face cache."},
    {"data", "PATH", "The labelled examples to train on; commas separate paths."},
    {"eval_data", "PATH", "The labelled examples to score the model on."},
    {"layout", "auto", "The files' format: csv, tsv, jsonl (for any JSON) or conll. auto detects it for each file."},
    {"field", "NAME",
     "The JSON field or the column that holds the text, by name or number; a,b is a pair. Default: found in the data."},
    {"holdout", "0", "Share of the examples to set aside for scoring, such as 0.1, instead of eval_data."},
    {"seq_len", "128", "The most tokens in an example. The default is 384 for span."},
    {"learning_rate", "5e-5", NULL},
    {"batch_size", "32", "Examples per optimizer step, over all ranks."},
    {"kernels", "baseline", NULL},
    {"steps", "N", "Total optimizer steps, instead of epochs."},
    {"epochs", "3", NULL},
    {"eval_every", "N", "Steps between evaluations; 0 evaluates only at the end. Default: an epoch, or 0 in compare."},
    {"out", "runs/finetuned", "The run's folder."},
    {0}};

bool command_finetune(int argc, char **argv, Error *error)
{
    Config settings;
    bool dry = false;
    const Option options[] = {OPTION_SWITCH("dry-run", &dry, "Check everything, print the plan and change nothing."),
                              {0}};
    Arguments arguments = {
        .usage = "finetune --init MODEL --data TRAIN [--eval_data DEV] [--KEY VALUE]...",
        .summary = "Trains a pretrained model and a new head on labelled examples: CSV, TSV, JSON, CoNLL or SQuAD.\n"
                   "It finds the task and the columns in the data. The same command again resumes.",
        .examples =
            "  pretrain finetune --init google-bert/bert-base-uncased --data train.tsv --eval_data dev.tsv\n"
            "  pretrain finetune --init runs/continued/latest --data pairs.csv --field question,answer \\\n"
            "           --label_field is_helpful --holdout 0.1 --out runs/helpful\n"
            "  pretrain finetune --init FacebookAI/roberta-base --data train.conll --eval_data dev.conll --epochs 5\n",
        .options = options,
        .config = &settings,
        .keys = FINETUNE_KEYS " init stop_after time_limit out resume",
        .key_help = finetune_key_help,
        .takes_config_file = true,
        .reads_labelled_examples = true};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    settings.wants_task = true;
    return train(&settings, dry, error);
}
