/* pre_tokenizer.c: each pre-tokenizer of the file becomes one or more steps. A step splits or rewrites a piece of text
 * and hands each result straight to the next, so no list of words is ever built. */
#include "tokenizer/pre_tokenizer.h"

#include <pthread.h>
#include <stdlib.h>
#include <xxhash.h>

#include "tokenizer/byte_level.h"
#include "tokenizer/json_fields.h"
#include "tokenizer/pattern.h"
#include "util/memory.h"

typedef enum { STEP_END, STEP_SPLIT, STEP_PREFIX_SPACE, STEP_SPELL_BYTES, STEP_MARK_SPACES } StepKind;

/* What becomes of a pattern's matches. */
typedef enum { REMOVED, ISOLATED, MERGED_WITH_PREVIOUS, MERGED_WITH_NEXT, CONTIGUOUS } Behavior;
typedef enum { PREPEND_ALWAYS, PREPEND_FIRST, PREPEND_NEVER } PrependScheme;

/* It has no padding, so it can be hashed. */
typedef struct {
    StepKind kind;
    Pattern pattern; /* to split at, or the literal that marks a space */
    Behavior behavior;
    int invert;
    PrependScheme prepend;
} Step;

struct PreTokenizer {
    Step steps[PRE_TOKENIZER_MAX_STEPS + 1];
    int count, rewriters;
};

typedef struct {
    char bytes[2];
    uint16_t length;
} ByteSpelling;

/* A table has no branch to mispredict. */
static ByteSpelling byte_spellings[UINT8_MAX + 1];

typedef void StepRunner(const Step *step, const AlignedText *text, AlignedBuffer *buffer, WordSink *sink);

static StepRunner take_word, split, prefix_space, spell_bytes, mark_spaces;

static inline void run_step(const Step *step, const AlignedText *text, AlignedBuffer *buffer, WordSink *sink)
{
    static StepRunner *const runners[] = {[STEP_END] = take_word,
                                          [STEP_SPLIT] = split,
                                          [STEP_PREFIX_SPACE] = prefix_space,
                                          [STEP_SPELL_BYTES] = spell_bytes,
                                          [STEP_MARK_SPACES] = mark_spaces};
    if (text->text.length > 0)
        runners[step->kind](step, text, buffer, sink);
}

static void take_word(const Step *step, const AlignedText *text, AlignedBuffer *buffer, WordSink *sink)
{
    (void)step, (void)buffer;
    sink->take_word(sink->context, text);
}

static inline bool stays_joined(Behavior behavior, bool after_match, bool is_match)
{
    return behavior == CONTIGUOUS             ? after_match == is_match
           : behavior == MERGED_WITH_PREVIOUS ? is_match && !after_match
                                              : behavior == MERGED_WITH_NEXT && after_match && !is_match;
}

/* The text is a series of segments, each a match or the gap between two. A piece is one or more of them. */
static void split(const Step *step, const AlignedText *text, AlignedBuffer *buffer, WordSink *sink)
{
    Match match = {-1, 0};
    int64_t piece_start = 0;
    bool after_match = false;
    for (int64_t at = 0;;) {
        if (match.start < at)
            match = pattern_find(&step->pattern, text->text, at);
        const bool is_end = at == text->text.length, is_match = (match.start == at) != step->invert;
        if (at > 0 && (is_end || !stays_joined(step->behavior, after_match, is_match))) {
            const AlignedText piece = aligned_slice(text, piece_start, at);
            if (step->behavior != REMOVED || !after_match)
                run_step(step + 1, &piece, buffer + 1, sink);
            piece_start = at;
        }
        if (is_end)
            return;
        after_match = is_match;
        at = match.start == at ? match.end : match.start;
    }
}

static void prefix_space(const Step *step, const AlignedText *text, AlignedBuffer *buffer, WordSink *sink)
{
    Rewrite rewrite = rewrite_begin(text, buffer);
    if (text->text.bytes[0] != ' ')
        rewrite_replace(&rewrite, 0, 0, text_of(" "));
    const AlignedText prefixed = rewrite_end(&rewrite);
    run_step(step + 1, &prefixed, buffer + 1, sink);
}

static void spell_bytes(const Step *step, const AlignedText *text, AlignedBuffer *buffer, WordSink *sink)
{
    const AlignedText source = *text;
    buffer->length = 0;
    aligned_buffer_reserve(buffer, 2 * source.text.length);
    char *bytes = buffer->bytes;
    int32_t *origins = buffer->origins;
    int64_t length = 0;
    for (int64_t at = 0; at < source.text.length; at++) {
        origins[length] = origins[length + 1] = aligned_origin(&source, at);
        const ByteSpelling spelling = byte_spellings[(uint8_t)source.text.bytes[at]];
        memcpy(bytes + length, spelling.bytes, sizeof spelling.bytes);
        length += spelling.length;
    }
    run_step(step + 1, &(AlignedText){{bytes, length}, origins, 0}, buffer + 1, sink);
}

static void mark_spaces(const Step *step, const AlignedText *text, AlignedBuffer *buffer, WordSink *sink)
{
    const AlignedText source = *text;
    const Text mark = {step->pattern.literal, step->pattern.length};
    const bool wanted =
        step->prepend == PREPEND_ALWAYS || (step->prepend == PREPEND_FIRST && aligned_origin(text, 0) == 0);
    const bool prepends =
        wanted && source.text.bytes[0] != ' ' && !text_starts_with(source.text, mark.bytes, mark.length);
    buffer->length = 0;
    aligned_buffer_reserve(buffer, mark.length * (source.text.length + 1));
    char *bytes = buffer->bytes;
    int32_t *origins = buffer->origins;
    int64_t length = 0;
    for (int64_t at = prepends ? -1 : 0; at < source.text.length; at++) {
        const int32_t origin = aligned_origin(&source, max_i64(at, 0));
        const Text part = at < 0 || source.text.bytes[at] == ' ' ? mark : (Text){source.text.bytes + at, 1};
        for (int64_t i = 0; i < part.length; i++, length++) {
            bytes[length] = part.bytes[i];
            origins[length] = origin;
        }
    }
    run_step(step + 1, &(AlignedText){{bytes, length}, origins, 0}, buffer + 1, sink);
}

void pre_tokenizer_split(const PreTokenizer *pre_tokenizer, const AlignedText *text, WordSink *sink)
{
    run_step(pre_tokenizer->steps, text, sink->buffers, sink);
}

static void add_step(PreTokenizer *pre_tokenizer, Step step)
{
    pre_tokenizer->steps[pre_tokenizer->count++] = step;
    pre_tokenizer->rewriters += step.kind == STEP_SPELL_BYTES || step.kind == STEP_MARK_SPACES;
}

static bool add_split(PreTokenizer *pre_tokenizer, Pattern pattern, Behavior behavior, bool invert)
{
    add_step(pre_tokenizer, (Step){.kind = STEP_SPLIT, .pattern = pattern, .behavior = behavior, .invert = invert});
    return true;
}

static Pattern one_of(CharacterClass classes)
{
    return (Pattern){.kind = PATTERN_CHARACTER, .classes = classes};
}

/* Leaves `choice` as it is if the field is not set. */
static bool read_choice(const json_t *json, const char *key, const char *const *names, int *choice, Error *error)
{
    for (int i = 0; names[i]; i++) {
        if (field_is(json, key, names[i])) {
            *choice = i;
            return true;
        }
    }
    const char *value = field_string(json, key);
    return !field_is_set(json, key) || error_set(error, ERROR_INPUT, "the %s \"%.80s\"", key, value ? value : "");
}

static bool add_split_as_given(PreTokenizer *pre_tokenizer, Pattern pattern, const json_t *json, Error *error)
{
    static const char *const names[] = {"Removed",        "Isolated",   "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous", NULL};
    int behavior = ISOLATED;
    return read_choice(json, "behavior", names, &behavior, error) &&
           add_split(pre_tokenizer, pattern, (Behavior)behavior, field_flag(json, "invert", false));
}

static bool read_character(Pattern *pattern, const json_t *json, const char *key, Error *error)
{
    const char *text = field_string(json, key);
    if (!text || !*text || text[character_at(text).size])
        return error_set(error, ERROR_INPUT, "a %s that is not one character", key);
    *pattern = pattern_literal(text_of(text));
    return true;
}

static bool read_whitespace_split(PreTokenizer *pre_tokenizer, const json_t *json, Error *error)
{
    (void)json, (void)error;
    return add_split(pre_tokenizer, one_of(CLASS_WHITESPACE), REMOVED, false);
}

static bool read_whitespace(PreTokenizer *pre_tokenizer, const json_t *json, Error *error)
{
    (void)json, (void)error;
    return add_split(pre_tokenizer, (Pattern){.kind = PATTERN_WORD}, REMOVED, true);
}

static bool read_punctuation(PreTokenizer *pre_tokenizer, const json_t *json, Error *error)
{
    return add_split_as_given(pre_tokenizer, one_of(CLASS_PUNCTUATION), json, error);
}

static bool read_bert(PreTokenizer *pre_tokenizer, const json_t *json, Error *error)
{
    return read_whitespace_split(pre_tokenizer, json, error) && read_punctuation(pre_tokenizer, json, error);
}

static bool read_digits(PreTokenizer *pre_tokenizer, const json_t *json, Error *error)
{
    (void)error;
    const Behavior behavior = field_flag(json, "individual_digits", false) ? ISOLATED : CONTIGUOUS;
    return add_split(pre_tokenizer, one_of(CLASS_DIGIT), behavior, false);
}

static bool read_delimiter(PreTokenizer *pre_tokenizer, const json_t *json, Error *error)
{
    Pattern pattern;
    return read_character(&pattern, json, "delimiter", error) && add_split(pre_tokenizer, pattern, REMOVED, false);
}

static bool read_split(PreTokenizer *pre_tokenizer, const json_t *json, Error *error)
{
    Pattern pattern;
    return pattern_read(&pattern, json_object_get(json, "pattern"), error) &&
           add_split_as_given(pre_tokenizer, pattern, json, error);
}

static void fill_byte_spellings(void)
{
    for (int byte = 0; byte <= UINT8_MAX; byte++)
        byte_spellings[byte].length = (uint16_t)byte_level_spell((uint8_t)byte, byte_spellings[byte].bytes);
}

static bool read_byte_level(PreTokenizer *pre_tokenizer, const json_t *json, Error *error)
{
    (void)error;
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_byte_spellings);
    if (field_flag(json, "add_prefix_space", true))
        add_step(pre_tokenizer, (Step){.kind = STEP_PREFIX_SPACE});
    if (field_flag(json, "use_regex", true))
        add_split(pre_tokenizer, (Pattern){.kind = PATTERN_GPT2}, ISOLATED, false);
    add_step(pre_tokenizer, (Step){.kind = STEP_SPELL_BYTES});
    return true;
}

/* Older files have add_prefix_space in the place of prepend_scheme. */
static bool read_metaspace(PreTokenizer *pre_tokenizer, const json_t *json, Error *error)
{
    static const char *const schemes[] = {"always", "first", "never", NULL};
    int prepend = PREPEND_ALWAYS;
    Pattern mark;
    if (!read_character(&mark, json, "replacement", error) ||
        !read_choice(json, "prepend_scheme", schemes, &prepend, error))
        return false;
    prepend = field_flag(json, "add_prefix_space", true) ? prepend : PREPEND_NEVER;
    add_step(pre_tokenizer, (Step){.kind = STEP_MARK_SPACES, .pattern = mark, .prepend = (PrependScheme)prepend});
    return !field_flag(json, "split", true) || add_split(pre_tokenizer, mark, MERGED_WITH_NEXT, false);
}

static const struct {
    const char *type, *fields;
    bool (*read)(PreTokenizer *pre_tokenizer, const json_t *json, Error *error);
} readers[] = {
    {"BertPreTokenizer", "type", read_bert},
    {"ByteLevel", "type add_prefix_space trim_offsets use_regex", read_byte_level},
    {"CharDelimiterSplit", "type delimiter", read_delimiter},
    {"Digits", "type individual_digits", read_digits},
    {"Metaspace", "type replacement str_rep add_prefix_space prepend_scheme split", read_metaspace},
    {"Punctuation", "type behavior", read_punctuation},
    {"Split", "type pattern behavior invert", read_split},
    {"Whitespace", "type", read_whitespace},
    {"WhitespaceSplit", "type", read_whitespace_split},
};

/* Each step that rewrites can multiply the text's length, so there may be only a few. */
static bool read_one(PreTokenizer *pre_tokenizer, const json_t *json, Error *error)
{
    enum { MOST_STEPS_OF_ONE = 3, MAX_REWRITERS = 2 };
    if (pre_tokenizer->count + MOST_STEPS_OF_ONE > PRE_TOKENIZER_MAX_STEPS)
        return error_set(error, ERROR_INPUT, "a pre-tokenizer of over %d steps",
                         PRE_TOKENIZER_MAX_STEPS - MOST_STEPS_OF_ONE);
    for (int i = 0; i < COUNT_OF(readers); i++) {
        if (!field_is(json, "type", readers[i].type))
            continue;
        if (!fields_check_known(json, readers[i].fields, error) || !readers[i].read(pre_tokenizer, json, error))
            return error_set(error, ERROR_INPUT, "the pre-tokenizer %s with %s", readers[i].type, error->message);
        return pre_tokenizer->rewriters <= MAX_REWRITERS ||
               error_set(error, ERROR_INPUT, "over %d ByteLevel and Metaspace pre-tokenizers", MAX_REWRITERS);
    }
    const char *type = field_string(json, "type");
    return error_set(error, ERROR_INPUT, "the pre-tokenizer %.80s", type ? type : "without a type");
}

PreTokenizer *pre_tokenizer_read(const json_t *json, Error *error)
{
    PreTokenizer *pre_tokenizer = memory_allocate(1, sizeof *pre_tokenizer);
    json_t *steps = fields_list_steps(json, "pretokenizers");
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(steps); i++)
        ok = read_one(pre_tokenizer, json_array_get(steps, i), error);
    json_decref(steps);
    if (ok)
        return pre_tokenizer;
    free(pre_tokenizer);
    return NULL;
}

uint64_t pre_tokenizer_hash(const PreTokenizer *pre_tokenizer)
{
    return XXH64(pre_tokenizer->steps, (size_t)pre_tokenizer->count * sizeof(Step), 0);
}
