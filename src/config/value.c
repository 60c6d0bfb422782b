/* value.c: parsing and printing of single values. */
#include "config/value.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/suggest.h"
#include "util/base.h"

static const ValueWord boolean_words[] = {{"true", 1}, {"false", 0}, {"yes", 1}, {"no", 0}, {"on", 1},
                                          {"off", 0},  {"1", 1},     {"0", 0},   {0}};

__attribute__((format(printf, 2, 3))) static void append(ValueText *text, const char *format, ...)
{
    const size_t used = strlen(text->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text->text + used, sizeof text->text - used, format, arguments);
    va_end(arguments);
}

static const ValueWord *words_of(const ValueSpec *spec)
{
    return spec->type == VALUE_BOOLEAN ? boolean_words : spec->words;
}

static const char *word_for(const ValueSpec *spec, double number)
{
    for (const ValueWord *word = words_of(spec); word && word->text; word++)
        if (word->value == number)
            return word->text;
    return NULL;
}

static double load_number(ValueType type, const void *value)
{
    if (type == VALUE_BOOLEAN)
        return *(const bool *)value;
    if (type == VALUE_INT64)
        return (double)*(const int64_t *)value;
    return type == VALUE_REAL || type == VALUE_DURATION ? *(const double *)value : *(const int *)value;
}

static void store_number(ValueType type, void *value, double number)
{
    if (type == VALUE_BOOLEAN)
        *(bool *)value = number != 0;
    else if (type == VALUE_INT64)
        *(int64_t *)value = (int64_t)number;
    else if (type == VALUE_REAL || type == VALUE_DURATION)
        *(double *)value = number;
    else
        *(int *)value = (int)number;
}

/* The read_ functions return NaN for text that they cannot parse. */
static double read_real(const char *text)
{
    char digits[64], *end = NULL;
    int length = 0;
    for (const char *at = text; *at; at++) {
        if (length == COUNT_OF(digits) - 1)
            return NAN;
        if (*at != '_' || at == text || !isdigit((unsigned char)at[1]))
            digits[length++] = *at;
    }
    digits[length] = '\0';
    const double number = strtod(digits, &end);
    return end != digits && !*end ? number : NAN;
}

static double read_duration(const char *text)
{
    static const ValueWord units[] = {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
    char *end = NULL;
    double number = strtod(text, &end);
    if (end == text)
        return NAN;
    if (*end == ':') {
        int fields = 1;
        for (; *end == ':' && isdigit((unsigned char)end[1]); fields++)
            number = 60 * number + strtod(end + 1, &end);
        return fields == 3 && !*end ? number : NAN;
    }
    for (int i = 0; i < COUNT_OF(units); i++)
        if (suggest_same_name(end + strspn(end, " "), units[i].text))
            return number * units[i].value;
    return NAN;
}

static double read_number(ValueType type, const char *text)
{
    if (type == VALUE_BOOLEAN || type == VALUE_CHOICE)
        return NAN;
    if (type == VALUE_DURATION)
        return read_duration(text);
    if (type == VALUE_DEVICE && strncasecmp(text, "gpu:", 4) != 0 && strncasecmp(text, "cuda:", 5) != 0)
        return NAN;
    const double number = read_real(type == VALUE_DEVICE ? strchr(text, ':') + 1 : text);
    return type == VALUE_REAL || number == floor(number) ? number : NAN;
}

/* No shell has seen a path in a file or after `--key=`, so `~/` is expanded here. */
static bool parse_path(const char *text, char *path, Error *error)
{
    const char *home = strncmp(text, "~/", 2) == 0 ? getenv("HOME") : NULL;
    if (strpbrk(text, "\r\n"))
        return error_set(error, ERROR_INPUT, "the path holds a line break; give one path");
    if (snprintf(path, VALUE_TEXT_BYTES, "%s%s", home ? home : "", text + (home != NULL)) >= VALUE_TEXT_BYTES)
        return error_set(error, ERROR_INPUT, "the path is longer than %d bytes; use a shorter one",
                         VALUE_TEXT_BYTES - 1);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    return true;
}

static bool parse_name(const char *text, char *name, Error *error)
{
    if (strpbrk(text, "\r\n"))
        return error_set(error, ERROR_INPUT, "the name holds a line break; give one name");
    return snprintf(name, VALUE_NAME_BYTES, "%s", text) < VALUE_NAME_BYTES ||
           error_set(error, ERROR_INPUT, "the name is longer than %d bytes; use a shorter one", VALUE_NAME_BYTES - 1);
}

static bool refuse(const ValueSpec *spec, const char *text, Error *error)
{
    return error_set(error, ERROR_INPUT, "\"%.80s\" is not allowed; give %s", text, value_describe(spec).text);
}

static bool parse_period(const ValueSpec *spec, const char *text, Period *period, Error *error)
{
    const bool counts_steps = !isnan(read_real(text));
    const double number = read_number(counts_steps ? VALUE_INT : VALUE_DURATION, text);
    if (!(number >= spec->least && number <= spec->most))
        return refuse(spec, text, error);
    *period = counts_steps ? (Period){.steps = (int)number} : (Period){.seconds = number};
    return true;
}

static ValueText format_number(double number)
{
    ValueText text = {""};
    if (number == floor(number))
        append(&text, "%.0f", number);
    for (int digits = 1; strtod(text.text, NULL) != number && digits <= 17; digits++)
        snprintf(text.text, sizeof text.text, "%.*g", digits, number);
    return text;
}

static ValueText format_period(const Period *period)
{
    const bool in_minutes = fmod(period->seconds, 60) == 0;
    ValueText text = format_number(period->steps + period->seconds / (in_minutes ? 60 : 1));
    append(&text, "%s", period->seconds == 0 ? "" : in_minutes ? "m" : "s");
    return text;
}

/* Takes JSON's form of a list too. Equal numbers are stored as equal text, which is what a resume compares. */
static bool parse_weights(const ValueSpec *spec, const char *text, char *weights, Error *error)
{
    ValueText stored = {""};
    const char *at = text + strspn(text, "[ ");
    double sum = 0;
    for (bool more = *at; more;) {
        char *end = NULL;
        const double number = strtod(at, &end);
        if (end == at || !(number >= spec->least && number <= spec->most))
            return refuse(spec, text, error);
        const ValueText digits = format_number(fabs(number));
        if (strlen(stored.text) + 1 + strlen(digits.text) >= VALUE_TEXT_BYTES)
            return error_set(error, ERROR_INPUT, "the weights take more than %d bytes; give fewer digits",
                             VALUE_TEXT_BYTES - 1);
        append(&stored, "%s%s", *stored.text ? "," : "", digits.text);
        sum += number;
        at = end + strspn(end, " ");
        more = *at == ',';
        at += more;
    }
    if (at[strspn(at, "] ")])
        return refuse(spec, text, error);
    if (*stored.text && sum == 0)
        return error_set(error, ERROR_INPUT, "all the weights are 0; raise at least one");
    memcpy(weights, stored.text, VALUE_TEXT_BYTES);
    return true;
}

int value_split_weights(const char *text, double weights[VALUE_MAX_WEIGHTS])
{
    int count = 0;
    for (char *end = NULL; *text && count < VALUE_MAX_WEIGHTS; text = end + (*end == ','))
        weights[count++] = strtod(text, &end);
    return count;
}

bool value_parse(const ValueSpec *spec, const char *text, void *value, Error *error)
{
    if (spec->type == VALUE_PATH)
        return parse_path(text, value, error);
    if (spec->type == VALUE_NAME)
        return parse_name(text, value, error);
    if (spec->type == VALUE_WEIGHTS)
        return parse_weights(spec, text, value, error);
    if (spec->type == VALUE_PERIOD)
        return parse_period(spec, text, value, error);
    for (const ValueWord *word = words_of(spec); word && word->text; word++) {
        if (suggest_same_name(text, word->text)) {
            store_number(spec->type, value, word->value);
            return true;
        }
    }
    const double number = read_number(spec->type, text);
    if (!(number >= spec->least && number <= spec->most))
        return refuse(spec, text, error);
    store_number(spec->type, value, number);
    return true;
}

ValueText value_format(const ValueSpec *spec, const void *value)
{
    ValueText text = {""};
    if (value_is_text(spec)) {
        append(&text, "%s", (const char *)value);
        return text;
    }
    if (spec->type == VALUE_PERIOD)
        return format_period(value);
    const double number = load_number(spec->type, value);
    if (word_for(spec, number))
        append(&text, "%s", word_for(spec, number));
    else
        append(&text, "%s%s", spec->type == VALUE_DEVICE ? "gpu:" : "", format_number(number).text);
    return text;
}

ValueText value_list_words(const ValueSpec *spec)
{
    ValueText text = {""};
    for (const ValueWord *word = words_of(spec); word && word->text; word++)
        if (word_for(spec, word->value) == word->text)
            append(&text, "%s%s", *text.text ? " " : "", word->text);
    return text;
}

ValueText value_describe(const ValueSpec *spec)
{
    ValueText text = {""};
    for (const ValueWord *word = words_of(spec); word && word->text; word++)
        if (word_for(spec, word->value) == word->text)
            append(&text, "%s, ", word->text);
    if (spec->type == VALUE_INT || spec->type == VALUE_INT64)
        append(&text, "a whole number from %.0f to %.0f", spec->least, spec->most);
    else if (spec->type == VALUE_REAL)
        append(&text, "a number from %g to %g", spec->least, spec->most);
    else if (spec->type == VALUE_DURATION)
        append(&text, "a time such as 90s or 30m or 12h or 2d or 1:30:00");
    else if (spec->type == VALUE_PERIOD)
        append(&text, "a number of steps, a time such as 30m");
    else if (spec->type == VALUE_DEVICE)
        append(&text, "gpu:N");
    else if (spec->type == VALUE_WEIGHTS)
        append(&text, "numbers from %g to %g joined by commas", spec->least, spec->most);
    else if (value_is_text(spec))
        append(&text, spec->type == VALUE_PATH ? "a path" : "a name");
    else
        text.text[strlen(text.text) - 2] = '\0';
    char *comma = strrchr(text.text, ',');
    if (!comma)
        return text;
    ValueText joined = {""};
    append(&joined, "%.*s or%s", (int)(comma - text.text), text.text, comma + 1);
    return joined;
}
