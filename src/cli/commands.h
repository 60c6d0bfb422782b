/* commands.h: a function for each command. argv[0] is the command's name; main prints the error and exits. */
#ifndef PRETRAIN_CLI_COMMANDS_H
#define PRETRAIN_CLI_COMMANDS_H

#include "util/error.h"

/* The version, and what CUDA this binary was built with. The caller frees it. */
char *commands_describe_build(void);

/* `command_list` is printed by --help. */
bool command_train(int argc, char **argv, const char *command_list, Error *error);
bool command_bench(int argc, char **argv, Error *error);
bool command_doctor(int argc, char **argv, Error *error);
bool command_eval(int argc, char **argv, Error *error);
bool command_fill(int argc, char **argv, Error *error);
bool command_embed(int argc, char **argv, Error *error);
bool command_prepare(int argc, char **argv, Error *error);
bool command_vocab(int argc, char **argv, Error *error);
bool command_tokenize(int argc, char **argv, Error *error);
bool command_batches(int argc, char **argv, Error *error);
bool command_version(int argc, char **argv, Error *error);

#endif
