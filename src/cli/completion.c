/* completion.c: `pretrain completion SHELL` prints the commands and their flags as rows, into that shell's script. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/completion_scripts.h"
#include "config/preset.h"
#include "data/input/format.h"
#include "util/memory.h"
#include "util/quote.h"

typedef enum { SHELL_BASH, SHELL_ZSH, SHELL_FISH } Shell;

static const ValueWord shells[] = {{"bash", SHELL_BASH}, {"zsh", SHELL_ZSH}, {"fish", SHELL_FISH}, {0}};

/* The scripts' words for what follows a flag, which is the same in kind as a command's operands. */
static const char *const kind_names[] = {
    [OPERANDS_NONE] = "none", [OPERANDS_TEXT] = "text", [OPERANDS_FILES] = "files", [OPERANDS_FOLDERS] = "folders"};

/* The keys whose type, a path, says too little. */
static const struct {
    const char *name;
    OperandKind kind;
    const char *words;
} path_keys[] = {{"init", OPERANDS_FOLDERS, ""},
                 {"out", OPERANDS_FOLDERS, ""},
                 {"resume", OPERANDS_FOLDERS, "auto never"},
                 {"kernels", OPERANDS_FILES, "auto baseline specialized"}};

static OperandKind kind_of_value(const Flag *flag)
{
    for (int i = 0; flag->key && i < COUNT_OF(path_keys); i++)
        if (strcmp(flag->name, path_keys[i].name) == 0)
            return path_keys[i].kind;
    if (!flag->value)
        return OPERANDS_NONE;
    if (strcmp(flag->value, "DIR") == 0)
        return OPERANDS_FOLDERS;
    const bool is_path =
        flag->spec->type == VALUE_PATH || strcmp(flag->value, "FILE") == 0 || strcmp(flag->value, "PATH") == 0;
    return is_path ? OPERANDS_FILES : OPERANDS_TEXT;
}

/* With a space between them. The caller frees it. */
static char *words_of_value(const Arguments *arguments, const Flag *flag)
{
    for (int i = 0; flag->key && i < COUNT_OF(path_keys); i++)
        if (strcmp(flag->name, path_keys[i].name) == 0)
            return memory_format("%s", path_keys[i].words);
    const bool is_layout = flag->key == key_find("layout");
    if (is_layout && arguments->reads_labelled_examples)
        return memory_format("auto csv tsv jsonl conll documents");
    char *words = memory_format("%s", value_list_words(flag->spec).text);
    for (int i = 0; is_layout && i < format_count(); i++)
        memory_append(&words, "%s%s", i ? " " : "", format_name(i));
    for (int i = 0; strcmp(flag->name, "config") == 0 && preset_at(i).name; i++)
        memory_append(&words, "%s%s", i ? " " : "", preset_at(i).name);
    return words;
}

static int first_sentence_length(const char *text)
{
    const char *end = strstr(text, ". ");
    const int length = end ? (int)(end - text) : (int)strlen(text);
    return length - (length && text[length - 1] == '.');
}

/* completion_scripts.h describes a row. */
static void print_row(Shell shell, const char *name, OperandKind kind, const char *words, const char *help)
{
    char *row = memory_format("%s:%s:%s:%.*s", name, kind_names[kind], words,
                              shell == SHELL_BASH ? 0 : first_sentence_length(help), help);
    if (shell == SHELL_FISH) {
        printf(" \\\n        '");
        for (const char *at = row; *at; at++)
            printf("%s%c", strchr("\\'", *at) ? "\\" : "", *at);
        putchar('\'');
    } else {
        printf("\n        %s", quote_for_shell(row).text);
    }
    free(row);
}

static void begin_rows(Shell shell, const char *name)
{
    printf(shell == SHELL_FISH ? "    case %s\n        printf '%%s\\n'" : "    %s) rows=(", name);
}

static void end_rows(Shell shell)
{
    puts(shell == SHELL_FISH ? "" : ") ;;");
}

static void print_command(const char *name, const Arguments *arguments, const void *context)
{
    const Shell shell = *(const Shell *)context;
    const ValueSpec operands = {.type = VALUE_CHOICE, .words = arguments->operand_words};
    begin_rows(shell, name);
    print_row(shell, "OPERANDS", arguments->operand_kind, value_list_words(&operands).text, "");
    Flag *flags = arguments_flags(arguments);
    for (const Flag *flag = flags; flag->name; flag++) {
        char *dashed = memory_format("--%s", flag->name), *words = words_of_value(arguments, flag);
        print_row(shell, dashed, kind_of_value(flag), words, flag->help);
        free(words);
        free(dashed);
    }
    free(flags);
    print_row(shell, "--help", OPERANDS_NONE, "", "Print the command's help.");
    end_rows(shell);
}

static void print_script(Shell shell, const Command *commands)
{
    const CompletionScript *script = shell == SHELL_BASH  ? &completion_script_bash
                                     : shell == SHELL_ZSH ? &completion_script_zsh
                                                          : &completion_script_fish;
    fputs(script->before_rows, stdout);
    begin_rows(shell, "COMMANDS");
    for (const Command *command = commands; command->name; command++)
        print_row(shell, command->name, OPERANDS_NONE, "", command->summary);
    end_rows(shell);
    for (const Command *command = commands; command->name; command++)
        arguments_inspect(command->name, command->run, print_command, &shell);
    fputs(script->after_rows, stdout);
}

bool command_completion(int argc, char **argv, const Command *commands, Error *error)
{
    Arguments arguments = {
        .usage = "completion bash|zsh|fish",
        .summary = "Prints a script with which that shell completes commands, flags and their values. To keep it, put\n"
                   "the shell's line below in its start-up file.",
        .examples = "  source <(pretrain completion bash)    # in ~/.bashrc\n"
                    "  source <(pretrain completion zsh)     # in ~/.zshrc\n"
                    "  pretrain completion fish | source     # in ~/.config/fish/config.fish\n",
        .operand_kind = OPERANDS_TEXT,
        .operand_words = shells};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!arguments.operand_count)
        return arguments_missing(&arguments, "the shell", error);
    if (arguments.operand_count > 1)
        return error_set(error, ERROR_INPUT, "completion takes one shell; leave out \"%s\"", arguments.operands[1]);
    Shell shell = SHELL_BASH;
    if (!value_parse(&(ValueSpec){.type = VALUE_CHOICE, .words = shells}, arguments.operands[0], &shell, error)) {
        error_prefix(error, "the shell");
        return false;
    }
    print_script(shell, commands);
    return true;
}
