/* input_flags.c: the flags that say how to read a corpus. */
#include "cli/input_flags.h"

#include <sys/stat.h>
#include <unistd.h>

#include "formats/encoding.h"
#include "util/memory.h"

Option input_flag_layout(ReadOptions *read)
{
    static ValueWord *words;
    if (!words)
        words = memory_allocate(format_count() + 1, sizeof *words);
    for (int format = 0; format < format_count(); format++)
        words[format] = (ValueWord){format_name(format), format};
    return (Option)OPTION_CHOICE("layout", &read->format, words,
                                 "The files' format, if the detected one is wrong; docs/data.md describes each.");
}

Option input_flag_field(ReadOptions *read)
{
    return (Option)OPTION_TEXT("field", "NAME", &read->field,
                               "The JSON field or the column to read (default: text, or else input_ids). A number from "
                               "1 is a column of a table that has no header.");
}

Option input_flag_encoding(const char **encoding)
{
    return (Option)OPTION_TEXT("encoding", "NAME", encoding,
                               "The text's encoding, as iconv names it, such as cp1252 (default: UTF-8). A byte order "
                               "mark overrides it.");
}

Option input_flag_skip_bad_records(ReadOptions *read)
{
    return (Option)OPTION_SWITCH("skip-bad-records", &read->skip_bad_records,
                                 "Count a bad record or file and go on, instead of stopping at it.");
}

bool input_flags_check(ReadOptions *read, Error *error)
{
    /* As for training's keys, an empty value is the default. To iconv it would be the locale's encoding. */
    if (read->encoding && !*read->encoding)
        read->encoding = NULL;
    return encoding_check(read->encoding, error);
}

bool input_flags_find(const Arguments *arguments, Inputs *inputs, Error *error)
{
    if (arguments->operand_count > 0)
        return inputs_find(inputs, arguments->operands, arguments->operand_count, error);
    struct stat status;
    if (fstat(STDIN_FILENO, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode)))
        return inputs_find(inputs, (char *const[]){"-"}, 1, error);
    return arguments_missing(arguments, "INPUT", error);
}
