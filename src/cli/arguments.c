/* arguments.c: flags, operands and --help. */
#include "cli/arguments.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/file.h"
#include "util/memory.h"

enum { HELP_INDENT = 28, HELP_WIDTH = 100 };

/* Set only during arguments_inspect. */
static ArgumentsVisitor *visitor;
static const void *visitor_context;

static bool takes_config_file(const Arguments *arguments)
{
    return arguments->config && (!arguments->keys || arguments->takes_config_file);
}

static const Option *find_option(const Arguments *arguments, const char *name)
{
    for (const Option *option = arguments->options; option && option->name; option++)
        if (suggest_same_name(name, option->name))
            return option;
    return NULL;
}

static bool takes_key(const Arguments *arguments, const Key *key)
{
    if (!key || !arguments->config || find_option(arguments, key->name))
        return false;
    for (const char *word = arguments->keys; word && *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        if (length == strlen(key->name) && strncmp(word, key->name, length) == 0)
            return true;
        word += length;
    }
    return !arguments->keys;
}

static Flag flag_for_key(const Arguments *arguments, const Key *key)
{
    for (const KeyHelp *own = arguments->key_help; own && own->name; own++)
        if (strcmp(own->name, key->name) == 0)
            return (Flag){key->name, own->value, own->help ? own->help : key->help, &key->spec, key, true};
    const ValueType type = key->spec.type;
    const char *placeholder = type == VALUE_PATH ? "PATH" : type == VALUE_WEIGHTS ? "X,X" : "NAME";
    return (Flag){key->name, *key->default_text ? key->default_text : placeholder, key->help, &key->spec, key, false};
}

Flag *arguments_flags(const Arguments *arguments)
{
    static const ValueSpec path = {.type = VALUE_PATH};
    int option_count = 0;
    while (arguments->options && arguments->options[option_count].name)
        option_count++;
    Flag *flags = memory_allocate(1 + option_count + CONFIG_MAX_KEYS + 1, sizeof *flags), *next = flags;
    if (takes_config_file(arguments))
        *next++ = (Flag){.name = "config",
                         .value = "FILE",
                         .help = "A file of `key = value` lines, a config.json, or a preset such as bert_tiny.cfg. "
                                 "Flags win over it.",
                         .spec = &path};
    for (const Option *option = arguments->options; option && option->name; option++)
        *next++ = (Flag){option->name, option->value_name, option->help, &option->spec, NULL, false};
    for (const Key *key = config_keys; key->name; key++)
        if (takes_key(arguments, key))
            *next++ = flag_for_key(arguments, key);
    return flags;
}

static void print_flag(const Flag *flag)
{
    char *help = memory_format("%s", flag->help);
    if (flag->spec->type == VALUE_CHOICE || flag->spec->type == VALUE_DEVICE)
        memory_append(&help, " One of %s.", value_describe(flag->spec).text);
    int column = printf("  --%s %s", flag->name, flag->value ? flag->value : "");
    for (const char *word = help; *word; word += strspn(word, " ")) {
        const int length = (int)strcspn(word, " ");
        if (column + 1 + length > HELP_WIDTH || (word == help && column >= HELP_INDENT)) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", (int)max_i64(1, HELP_INDENT - column), "", length, word);
        word += length;
    }
    putchar('\n');
    free(help);
}

static void print_help(const Arguments *arguments)
{
    printf("usage: pretrain %s\n\n%s\n", arguments->usage, arguments->summary);
    if (arguments->command_list)
        printf("\n%s\n", arguments->command_list);
    if (arguments->examples)
        printf("\nExamples:\n%s", arguments->examples);
    printf("\nFlags:\n");
    Flag *flags = arguments_flags(arguments);
    const char *group = "";
    for (const Flag *flag = flags; flag->name; flag++) {
        if (flag->key && !arguments->keys && strcmp(group, flag->key->group) != 0) {
            group = flag->key->group;
            printf("\nKeys of the %s, with their defaults:\n", group);
        }
        print_flag(flag);
    }
    free(flags);
}

static bool unknown_flag(const Arguments *arguments, const char *name, Error *error)
{
    Suggestion suggestion = {.typed = name};
    Flag *flags = arguments_flags(arguments);
    for (const Flag *flag = flags; flag->name; flag++)
        suggest_offer(&suggestion, flag->name);
    free(flags);
    if (takes_key(arguments, key_find_equivalent(name)))
        suggestion.best = key_find_equivalent(name)->name;
    if (suggestion.best)
        return error_set(error, ERROR_INPUT, "unknown flag --%s; did you mean --%s?", name, suggestion.best);
    return error_set(error, ERROR_INPUT, "unknown flag --%s; --help lists the flags of this command", name);
}

static bool lists_paths(const Key *key)
{
    return key && (key->offset == offsetof(Config, data) || key->offset == offsetof(Config, eval_data));
}

static bool stray_operand(const Arguments *arguments, const char *operand, Error *error)
{
    const Config *config = arguments->config;
    if (config && config_source(config, &config->data) == SOURCE_FLAG && file_exists(operand))
        return error_set(error, ERROR_INPUT,
                         "\"%s\" belongs to no flag; --data takes several paths joined by commas, or a quoted pattern",
                         operand);
    return error_set(error, ERROR_INPUT, "\"%s\" belongs to no flag; usage: pretrain %s", operand, arguments->usage);
}

/* Reads the flag at argv[*at], and advances past its value. */
static bool parse_flag(Arguments *arguments, int argc, char **argv, int *at, Error *error)
{
    const char *flag = argv[*at] + strspn(argv[*at], "-"), *equals = strchr(flag, '=');
    char name[80];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(flag, "="), flag);
    const Option *option = find_option(arguments, name);
    const Key *key = takes_key(arguments, key_find(name)) ? key_find(name) : NULL;
    if (!option && !key && !(takes_config_file(arguments) && suggest_same_name(name, "config")))
        return unknown_flag(arguments, name, error);

    const char *text = equals ? equals + 1 : NULL;
    const bool is_switch = option && !option->value_name;
    if (!text && !is_switch && *at + 1 < argc && strncmp(argv[*at + 1], "--", 2) != 0)
        text = argv[++*at];
    if (!text && (is_switch || (key && key->spec.type == VALUE_BOOLEAN)))
        text = "true";
    if (!text)
        return error_set(error, ERROR_INPUT, "--%s needs a value; write --%s VALUE", name, name);

    if (lists_paths(key) && key_source(key, arguments->config) == SOURCE_FLAG)
        return error_set(error, ERROR_INPUT, "--%s is given twice; give it once, with commas between the paths", name);
    if (!option && !key)
        return config_load(arguments->config, text, error);
    if (option && option->text)
        *option->text = text;
    else if (option && !option->value)
        path_list_add(&arguments->repeated, text);
    else if (!(option ? value_parse(&option->spec, text, option->value, error)
                      : key_set(key, arguments->config, text, SOURCE_FLAG, error))) {
        error_prefix(error, "--%s", name);
        return false;
    }
    return true;
}

void arguments_inspect(const char *command_name, CommandFunction *command, ArgumentsVisitor *visit, const void *context)
{
    visitor = visit;
    visitor_context = context;
    command(1, (char *[]){(char *)command_name, NULL}, &(Error){0});
    assert(!visitor);
}

bool arguments_parse(Arguments *arguments, int argc, char **argv, Error *error)
{
    if (visitor) {
        visitor(argv[0], arguments, visitor_context);
        visitor = NULL;
        return false;
    }
    for (int at = 1; at < argc && strcmp(argv[at], "--") != 0; at++) {
        if (strcmp(argv[at], "--help") == 0 || strcmp(argv[at], "-h") == 0) {
            print_help(arguments);
            exit(EXIT_SUCCESS);
        }
    }
    if (arguments->config)
        *arguments->config = config_defaults();
    arguments->operands = argv + 1;
    arguments->operand_count = 0;
    bool flags_ended = false;
    for (int at = 1; at < argc; at++) {
        if (!flags_ended && strcmp(argv[at], "--") == 0) {
            flags_ended = true;
        } else if (!flags_ended && argv[at][0] == '-' && argv[at][1]) {
            if (!parse_flag(arguments, argc, argv, &at, error))
                return false;
        } else if (arguments->operand_kind != OPERANDS_NONE) {
            arguments->operands[arguments->operand_count++] = argv[at];
        } else {
            return stray_operand(arguments, argv[at], error);
        }
    }
    return true;
}

bool arguments_missing(const Arguments *arguments, const char *what, Error *error)
{
    return error_set(error, ERROR_INPUT, "%s is missing; usage: pretrain %s", what, arguments->usage);
}
