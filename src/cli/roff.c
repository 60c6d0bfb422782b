/* roff.c: escaping and examples. */
#include "cli/roff.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/text.h"

/* What is left of 80 columns after man's margins and the display's indent, and before a closing backslash. */
enum { EXAMPLE_WIDTH = 66, CONTINUATION_INDENT = 4 };

/* roff would draw these as typographic marks, which a shell does not accept, or take them for its own syntax. */
static void print_character(char character, bool starts_line)
{
    static const char special[] = "\\-'\"`~^";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(dq", "\\(ga", "\\(ti", "\\(ha"};
    const char *found = strchr(special, character);
    if (found)
        fputs(escapes[found - special], stdout);
    else
        printf("%s%c", starts_line && character == '.' ? "\\&" : "", character);
}

void roff_line(const char *macros, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    fputs(macros, stdout);
    bool bold = false;
    for (const char *at = text; *at; at++) {
        if (*at == '`') {
            bold = !bold;
            fputs(bold ? "\\fB" : "\\fR", stdout);
        } else {
            print_character(*at == '\n' ? ' ' : *at, at == text);
        }
    }
    puts(bold ? "\\fR" : "");
    free(text);
}

static void print_verbatim(Text text)
{
    for (int64_t i = 0; i < text.length; i++)
        print_character(text.bytes[i], i == 0);
}

/* Removes the text up to the next flag, pipe or quoted argument, before which a command may be broken. */
static Text take_part(Text *command)
{
    int64_t length = 0;
    for (char quote = 0; length < command->length; length++) {
        const char *at = command->bytes + length;
        if (!quote && at[0] == ' ' && (at[1] == '|' || at[1] == '"' || (at[1] == '-' && at[2] == '-')))
            break;
        if (*at == quote || (!quote && (*at == '\'' || *at == '"')))
            quote = quote ? 0 : *at;
    }
    const Text part = {command->bytes, length};
    *command = text_trim(text_from(*command, length));
    return part;
}

static void print_example(Text command)
{
    const char *comment = memmem(command.bytes, (size_t)command.length, "  # ", 4);
    if (comment) {
        print_verbatim(text_trim(text_from(command, comment - command.bytes)));
        putchar('\n');
        command = text_trim((Text){command.bytes, comment - command.bytes});
    }
    for (int64_t column = 0; command.length;) {
        Text part = take_part(&command);
        const char *continuation = memmem(part.bytes, (size_t)part.length, " \\\n", 3);
        if (continuation) {
            command = text_trim((Text){continuation + 3, command.bytes + command.length - continuation - 3});
            part.length = continuation - part.bytes;
        }
        if (column && column + 1 + part.length > EXAMPLE_WIDTH) {
            printf(" \\e\n%*s", CONTINUATION_INDENT, "");
            column = CONTINUATION_INDENT;
        } else if (column) {
            column += printf(" ");
        }
        print_verbatim(part);
        column += part.length;
    }
    putchar('\n');
}

void roff_examples(const char *examples)
{
    puts(".RS 2");
    while (*examples) {
        const char *end = strchr(examples, '\n');
        while (end[-1] == '\\')
            end = strchr(end + 1, '\n');
        puts(".PP\n.EX");
        print_example(text_trim((Text){examples, end - examples}));
        puts(".EE");
        examples = end + 1;
    }
    puts(".RE");
}
