/* input_flags.h: the flags that say how to read a corpus, which several commands share. */
#ifndef PRETRAIN_CLI_INPUT_FLAGS_H
#define PRETRAIN_CLI_INPUT_FLAGS_H

#include "cli/arguments.h"
#include "data/input/reader.h"

Option input_flag_layout(ReadOptions *read);
Option input_flag_field(ReadOptions *read);
Option input_flag_encoding(const char **encoding);
Option input_flag_skip_bad_records(ReadOptions *read);
/* Call it after parsing. */
bool input_flags_check(ReadOptions *read, Error *error);

/* Finds the files that the parsed operands name. With no operand, a pipe on standard input is the input. */
bool input_flags_find(const Arguments *arguments, Inputs *inputs, Error *error);

#endif
