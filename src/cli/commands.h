/* commands.h: a function for each command. argv[0] is the command's name; main prints the error and exits. */
#ifndef PRETRAIN_CLI_COMMANDS_H
#define PRETRAIN_CLI_COMMANDS_H

#include "cli/arguments.h"
#include "util/error.h"

/* A row of main.c's table, which is ended by {0}. */
typedef struct {
    const char *name;
    CommandFunction *run;
    const char *summary;
} Command;

/* The keys that `finetune` and `compare` both take as flags, and what their help says about them. */
#define FINETUNE_KEYS                                                                                                  \
    "max_position_embeddings hidden_dropout_prob attention_probs_dropout_prob adapter_size embedding_dropout "         \
    "attention_dropout mlp_dropout classifier_pooling data eval_data layout field encoding skip_bad_records holdout "  \
    "vocab lower_case seq_len task label_field classifier_dropout doc_stride optimizer learning_rate schedule "        \
    "warmup_steps warmup_ratio decay_steps weight_decay beta1 beta2 epsilon max_grad_norm batch_size micro_batch "     \
    "recompute device gpus rank_timeout precision fp16_accumulation kernels cuda_graphs threads seed steps epochs "    \
    "log_every eval_every checkpoint_every keep_checkpoints"
extern const KeyHelp finetune_key_help[];

/* The version, and what CUDA this binary was built with. The caller frees it. */
char *commands_describe_build(void);

/* `command_list` is printed by --help. */
bool command_train(int argc, char **argv, const char *command_list, Error *error);
bool command_finetune(int argc, char **argv, Error *error);
bool command_predict(int argc, char **argv, Error *error);
bool command_compare(int argc, char **argv, Error *error);
bool command_bench(int argc, char **argv, Error *error);
bool command_doctor(int argc, char **argv, Error *error);
bool command_eval(int argc, char **argv, Error *error);
bool command_fill(int argc, char **argv, Error *error);
bool command_embed(int argc, char **argv, Error *error);
bool command_prepare(int argc, char **argv, Error *error);
bool command_vocab(int argc, char **argv, Error *error);
bool command_tokenize(int argc, char **argv, Error *error);
bool command_batches(int argc, char **argv, Error *error);
bool command_download(int argc, char **argv, Error *error);
bool command_completion(int argc, char **argv, const Command *commands, Error *error);
bool command_manual(int argc, char **argv, const Command *commands, Error *error);
bool command_version(int argc, char **argv, Error *error);

#endif
