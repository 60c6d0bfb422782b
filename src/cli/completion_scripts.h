/* completion_scripts.h: the fixed part of each shell's completion script.
 *
 * Between its two halves go the branches of a `case`, each a list of rows: one branch for COMMANDS, and one for each
 * command, whose first row is its OPERANDS and whose others are its flags. A row is NAME:KIND:WORDS:HELP. KIND is none,
 * text, files or folders, and says what is offered besides the WORDS, which have a space between them. */
#ifndef PRETRAIN_CLI_COMPLETION_SCRIPTS_H
#define PRETRAIN_CLI_COMPLETION_SCRIPTS_H

typedef struct {
    const char *before_rows, *after_rows;
} CompletionScript;

extern const CompletionScript completion_script_bash, completion_script_zsh, completion_script_fish;

#endif
