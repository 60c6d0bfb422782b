/* arguments.h: the command-line parser that all commands share.
 *
 * A flag is `--name value` or `--name=value`, with `-` or `_`. Anything else is an operand, as are `-` and all that
 * follows `--`.
 *
 *     bool json = false;
 *     const Option options[] = {OPTION_SWITCH("json", &json, "Print JSON."), {0}};
 *     Arguments arguments = {.usage = "eval --model DIR", .summary = "Scores a model.", .options = options};
 *     if (!arguments_parse(&arguments, argc, argv, error))
 *         return false;
 */
#ifndef PRETRAIN_CLI_ARGUMENTS_H
#define PRETRAIN_CLI_ARGUMENTS_H

#include "config/keys.h"
#include "util/folder.h"

typedef struct {
    const char *name;       /* without the dashes */
    const char *value_name; /* for --help; NULL for a switch. Shells complete FILE, PATH and DIR as paths */
    const char *help;
    ValueSpec spec;
    void *value;       /* receives the parsed value; left as it is when the flag is absent */
    const char **text; /* instead of `value`: receives the argument unparsed */
} Option;

/* clang-format off */
#define OPTION_SWITCH(name, bool_pointer, help) {name, NULL, help, {VALUE_BOOLEAN, 0, 0, NULL}, bool_pointer, NULL}
#define OPTION_TEXT(name, value_name, text_pointer, help) \
    {name, value_name, help, {.type = VALUE_NAME}, NULL, text_pointer}
/* Each of its values goes to Arguments.repeated, so a command has at most one. */
#define OPTION_REPEATED(name, value_name, help) {name, value_name, help, {.type = VALUE_NAME}, NULL, NULL}
#define OPTION_INT(name, int_pointer, minimum, maximum, help) \
    {name, "N", help, {VALUE_INT, minimum, maximum, NULL}, int_pointer, NULL}
#define OPTION_REAL(name, double_pointer, minimum, maximum, help) \
    {name, "X", help, {VALUE_REAL, minimum, maximum, NULL}, double_pointer, NULL}
#define OPTION_CHOICE(name, enum_pointer, words, help) \
    {name, "WORD", help, {VALUE_CHOICE, 0, 0, words}, enum_pointer, NULL}
#define OPTION_MODEL(config) {"model", "DIR", "A checkpoint such as runs/NAME/latest, a Hugging Face model folder, or a " \
    "model's name in the Hugging Face cache.", {.type = VALUE_PATH}, (config)->init, NULL}
/* clang-format on */

/* For a key whose default or meaning is not the same in this command as in pretraining. */
typedef struct {
    const char *name;
    const char *value; /* the default, or a placeholder such as PATH */
    const char *help;  /* NULL keeps the key's own */
} KeyHelp;

typedef enum { OPERANDS_NONE, OPERANDS_TEXT, OPERANDS_FILES, OPERANDS_FOLDERS } OperandKind;

typedef struct {
    const char *usage;        /* what follows "pretrain " */
    const char *summary;      /* whole sentences */
    const char *command_list; /* which --help prints after the summary; or NULL */
    const char *examples;     /* lines, each indented by two spaces and ended by a newline; or NULL */
    const Option *options;    /* NULL, or ended by {0}. An option hides a key of the same name */
    /* If not NULL, it is filled with the defaults, then with --config's file, then with keys given as flags. */
    Config *config;
    const char *keys;        /* "vocab threads" takes only those keys as flags, and no --config; NULL takes all */
    bool takes_config_file;  /* although it has `keys` */
    const KeyHelp *key_help; /* NULL, or ended by {0} */
    OperandKind operand_kind;
    const ValueWord *operand_words; /* for shells to offer; or NULL */
    bool reads_labelled_examples;   /* so the key `layout` takes their layouts, and not a corpus's formats */

    /* The result. The operands are moved to the front of argv, after the command's name. */
    char **operands;
    int operand_count;
    PathList repeated; /* which a command with such an option frees */
} Arguments;

/* For --help or -h, prints the help and exits. */
bool arguments_parse(Arguments *arguments, int argc, char **argv, Error *error);

/* Returns false, with an error that says what is missing and shows the usage. */
bool arguments_missing(const Arguments *arguments, const char *what, Error *error);

/* An option, a key or --config, as a command documents it. */
typedef struct {
    const char *name;
    const char *value; /* a key's default, or a placeholder; NULL for a switch */
    const char *help;
    const ValueSpec *spec;
    const Key *key;    /* NULL unless it is a key */
    bool has_key_help; /* the key's default or meaning is this command's own */
} Flag;

/* Every flag that the command takes, in the order of --help, and ended by {0}. The caller frees it. */
Flag *arguments_flags(const Arguments *arguments);

typedef bool CommandFunction(int argc, char **argv, Error *error);
typedef void ArgumentsVisitor(const char *command_name, const Arguments *arguments, const void *context);

/* Shows `visit` a command's Arguments. They point into the command's own variables, so it is run as far as
 * arguments_parse, which calls `visit` and returns false. A command must therefore do nothing before it parses. */
void arguments_inspect(const char *command_name, CommandFunction *command, ArgumentsVisitor *visit,
                       const void *context);

#endif
