/* normalizer.c: each normalizer of the file becomes one or more steps, and each step is a pass over the text. */
#include "tokenizer/normalizer.h"

#include <stdlib.h>
#include <xxhash.h>

#include "tokenizer/characters.h"
#include "tokenizer/charsmap.h"
#include "tokenizer/code_ranges.h"
#include "tokenizer/json_fields.h"
#include "tokenizer/normal_forms.h"
#include "tokenizer/pattern.h"
#include "util/memory.h"

/* MAX_GROWTH bounds the product of the steps' factors, so that a file cannot make short text fill the memory. */
enum { MAX_STEPS = 32, MAX_GROWTH = 256, UNCHANGED = -1, MAX_CODES = 3 };

typedef enum {
    /* These map each character by itself. */
    STEP_CLEAN,
    STEP_PAD_IDEOGRAPHS,
    STEP_STRIP_NONSPACING,
    STEP_STRIP_MARKS,
    STEP_LOWERCASE,
    STEP_NMT,

    STEP_FORM,
    STEP_CHARSMAP,
    STEP_REPLACE,
    STEP_PREPEND,
    STEP_STRIP_LEFT,
    STEP_STRIP_RIGHT,
} StepKind;

/* It has no padding, so it can be hashed. */
typedef struct {
    StepKind kind;
    NormalForm form;
    Pattern pattern;
    char content[PATTERN_MAX_BYTES + 1];
} Step;

struct Normalizer {
    Step steps[MAX_STEPS];
    int count;
    Charsmap *charsmap;
    int64_t growth;
    uint64_t hash;
};

/* Writes what the character becomes and returns how many that are, or returns UNCHANGED. */
typedef int CharacterMap(int32_t code, int32_t codes[MAX_CODES]);

static int clean(int32_t code, int32_t codes[MAX_CODES])
{
    const CharacterKind kind = code >= ' ' && code <= '~' ? CHARACTER_LETTER : character_kind(code);
    codes[0] = ' ';
    return kind == CHARACTER_DELETED ? 0 : kind == CHARACTER_SPACE ? 1 : UNCHANGED;
}

static int pad_ideograph(int32_t code, int32_t codes[MAX_CODES])
{
    codes[0] = codes[2] = ' ';
    codes[1] = code;
    return character_is_ideograph(code) ? 3 : UNCHANGED;
}

static int strip_nonspacing(int32_t code, int32_t codes[MAX_CODES])
{
    (void)codes;
    return code >= 0x80 && character_is_accent(code) ? 0 : UNCHANGED;
}

static int strip_mark(int32_t code, int32_t codes[MAX_CODES])
{
    (void)codes;
    return character_classes(code) & CLASS_MARK ? 0 : UNCHANGED;
}

static int lowercase(int32_t code, int32_t codes[MAX_CODES])
{
    enum { DOTTED_CAPITAL_I = 0x130, DOT_ABOVE = 0x307 };
    codes[0] = code >= 0x80 ? character_lower(code) : code >= 'A' && code <= 'Z' ? code | 0x20 : code;
    codes[1] = DOT_ABOVE;
    return code == DOTTED_CAPITAL_I ? 2 : codes[0] != code ? 1 : UNCHANGED;
}

static int clean_as_nmt(int32_t code, int32_t codes[MAX_CODES])
{
    static const Range deleted[] = {{0x1, 0x8}, {0xB, 0xB}, {0xE, 0x1F}, {0x7F, 0x7F}, {0x8F, 0x8F}, {0x9F, 0x9F}};
    static const Range spaces[] = {{0x9, 0xA},       {0xC, 0xD},       {0x1680, 0x1680}, {0x200B, 0x200F},
                                   {0x2028, 0x2029}, {0x2581, 0x2581}, {0xFEFF, 0xFEFF}, {0xFFFD, 0xFFFD}};
    codes[0] = ' ';
    return IN_RANGES(code, deleted) ? 0 : IN_RANGES(code, spaces) ? 1 : UNCHANGED;
}

static void map_characters(CharacterMap *map, Rewrite *rewrite)
{
    const Text text = rewrite->source->text;
    for (int64_t at = 0; at < text.length;) {
        const Character character = character_at(text.bytes + at);
        int32_t codes[MAX_CODES];
        const int count = map(character.code, codes);
        if (count != UNCHANGED)
            rewrite_replace_codes(rewrite, at, at + character.size, codes, count);
        at += character.size;
    }
}

static void replace_all(const Step *step, Rewrite *rewrite)
{
    const Text text = rewrite->source->text;
    for (Match match = {0}; (match = pattern_find(&step->pattern, text, match.end)).start < text.length;)
        rewrite_replace(rewrite, match.start, match.end, text_of(step->content));
}

static void run_step(const Normalizer *normalizer, const Step *step, Rewrite *rewrite)
{
    static CharacterMap *const maps[] = {[STEP_CLEAN] = clean,
                                         [STEP_PAD_IDEOGRAPHS] = pad_ideograph,
                                         [STEP_STRIP_NONSPACING] = strip_nonspacing,
                                         [STEP_STRIP_MARKS] = strip_mark,
                                         [STEP_LOWERCASE] = lowercase,
                                         [STEP_NMT] = clean_as_nmt};
    const Text text = rewrite->source->text;
    const int64_t left = step->kind == STEP_STRIP_LEFT ? whitespace_end(text, 0) : 0;
    const int64_t right = step->kind == STEP_STRIP_RIGHT ? whitespace_start(text, text.length) : text.length;
    if ((int)step->kind < COUNT_OF(maps))
        map_characters(maps[step->kind], rewrite);
    else if (step->kind == STEP_FORM)
        normal_form_apply(step->form, rewrite);
    else if (step->kind == STEP_CHARSMAP)
        charsmap_apply(normalizer->charsmap, rewrite);
    else if (step->kind == STEP_REPLACE)
        replace_all(step, rewrite);
    else if (step->kind == STEP_PREPEND)
        rewrite_replace(rewrite, 0, 0, text_of(step->content));
    else if (left > 0)
        rewrite_replace(rewrite, 0, left, text_of(""));
    else if (right < text.length)
        rewrite_replace(rewrite, right, text.length, text_of(""));
}

AlignedText normalizer_apply(const Normalizer *normalizer, AlignedText text, AlignedBuffer buffers[2])
{
    for (int i = 0, spare = 0; i < normalizer->count && text.text.length > 0; i++) {
        Rewrite rewrite = rewrite_begin(&text, &buffers[spare]);
        run_step(normalizer, &normalizer->steps[i], &rewrite);
        spare ^= rewrite.changed;
        text = rewrite_end(&rewrite);
    }
    return text;
}

static void add_casing_step(Normalizer *normalizer, Step step)
{
    normalizer->steps[normalizer->count++] = step;
}

static void add_step(Normalizer *normalizer, Step step)
{
    normalizer->steps[normalizer->count++] = step;
    normalizer->hash = XXH64(&step, sizeof step, normalizer->hash);
}

static bool read_bert(Normalizer *normalizer, const json_t *json, Error *error)
{
    (void)error;
    const bool lower_case = field_flag(json, "lowercase", true);
    if (field_flag(json, "clean_text", true))
        add_step(normalizer, (Step){.kind = STEP_CLEAN});
    if (field_flag(json, "handle_chinese_chars", true)) {
        add_step(normalizer, (Step){.kind = STEP_PAD_IDEOGRAPHS});
        normalizer->growth *= 2;
    }
    if (field_flag(json, "strip_accents", lower_case)) {
        add_casing_step(normalizer, (Step){.kind = STEP_FORM, .form = FORM_NFD});
        add_casing_step(normalizer, (Step){.kind = STEP_STRIP_NONSPACING});
    }
    if (lower_case)
        add_casing_step(normalizer, (Step){.kind = STEP_LOWERCASE});
    return true;
}

static bool read_strip(Normalizer *normalizer, const json_t *json, Error *error)
{
    (void)error;
    if (field_flag(json, "strip_left", true))
        add_step(normalizer, (Step){.kind = STEP_STRIP_LEFT});
    if (field_flag(json, "strip_right", true))
        add_step(normalizer, (Step){.kind = STEP_STRIP_RIGHT});
    return true;
}

static bool read_content(Step *step, const json_t *json, const char *key, Error *error)
{
    const char *content = field_string(json, key);
    if (!content || strlen(content) > PATTERN_MAX_BYTES)
        return error_set(error, ERROR_INPUT, "a \"%s\" that is no string of up to %d bytes", key, PATTERN_MAX_BYTES);
    memcpy(step->content, content, strlen(content) + 1);
    return true;
}

static bool read_replace(Normalizer *normalizer, const json_t *json, Error *error)
{
    Step step = {.kind = STEP_REPLACE};
    if (!pattern_read(&step.pattern, json_object_get(json, "pattern"), error) ||
        !read_content(&step, json, "content", error))
        return false;
    normalizer->growth *= max_i64(divide_up((int64_t)strlen(step.content), max_i64(step.pattern.length, 1)), 1);
    add_step(normalizer, step);
    return true;
}

static bool read_prepend(Normalizer *normalizer, const json_t *json, Error *error)
{
    Step step = {.kind = STEP_PREPEND};
    if (!read_content(&step, json, "prepend", error))
        return false;
    add_step(normalizer, step);
    return true;
}

static bool read_precompiled(Normalizer *normalizer, const json_t *json, Error *error)
{
    const char *table = field_string(json, "precompiled_charsmap");
    if (normalizer->charsmap)
        return error_set(error, ERROR_INPUT, "a second table");
    normalizer->charsmap = table ? charsmap_read(text_of(table)) : NULL;
    if (!normalizer->charsmap)
        return error_set(error, ERROR_INPUT, "a damaged precompiled_charsmap");
    normalizer->growth *= CHARSMAP_MAX_REPLACEMENT_BYTES / 4;
    normalizer->hash = XXH64(table, strlen(table), normalizer->hash);
    add_step(normalizer, (Step){.kind = STEP_CHARSMAP});
    return true;
}

static const struct {
    const char *type, *fields;
    bool (*read)(Normalizer *normalizer, const json_t *json, Error *error); /* NULL for the one step that follows */
    StepKind kind;
    NormalForm form;
} readers[] = {
    {"BertNormalizer", "type clean_text handle_chinese_chars strip_accents lowercase", .read = read_bert},
    {"Lowercase", "type", .kind = STEP_LOWERCASE},
    {"NFC", "type", .kind = STEP_FORM, .form = FORM_NFC},
    {"NFD", "type", .kind = STEP_FORM, .form = FORM_NFD},
    {"NFKC", "type", .kind = STEP_FORM, .form = FORM_NFKC},
    {"NFKD", "type", .kind = STEP_FORM, .form = FORM_NFKD},
    {"Nmt", "type", .kind = STEP_NMT},
    {"Precompiled", "type precompiled_charsmap", .read = read_precompiled},
    {"Prepend", "type prepend", .read = read_prepend},
    {"Replace", "type pattern content", .read = read_replace},
    {"Strip", "type strip_left strip_right", .read = read_strip},
    {"StripAccents", "type", .kind = STEP_STRIP_MARKS},
};

static bool read_one(Normalizer *normalizer, const json_t *json, Error *error)
{
    enum { MOST_STEPS_OF_ONE = 5 };
    if (normalizer->count + MOST_STEPS_OF_ONE > MAX_STEPS)
        return error_set(error, ERROR_INPUT, "a normalizer of over %d steps", MAX_STEPS - MOST_STEPS_OF_ONE);
    for (int i = 0; i < COUNT_OF(readers); i++) {
        if (!field_is(json, "type", readers[i].type))
            continue;
        if (!fields_check_known(json, readers[i].fields, error) ||
            (readers[i].read && !readers[i].read(normalizer, json, error)))
            return error_set(error, ERROR_INPUT, "the normalizer %s with %s", readers[i].type, error->message);
        if (!readers[i].read)
            add_step(normalizer, (Step){.kind = readers[i].kind, .form = readers[i].form});
        return normalizer->growth <= MAX_GROWTH ||
               error_set(error, ERROR_INPUT, "a normalizer that can make text over %d times as long", MAX_GROWTH);
    }
    const char *type = field_string(json, "type");
    return error_set(error, ERROR_INPUT, "the normalizer %.80s", type ? type : "without a type");
}

Normalizer *normalizer_read(const json_t *json, Error *error)
{
    Normalizer *normalizer = memory_allocate(1, sizeof *normalizer);
    normalizer->growth = 1;
    json_t *steps = fields_list_steps(json, "normalizers");
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(steps); i++)
        ok = read_one(normalizer, json_array_get(steps, i), error);
    json_decref(steps);
    if (ok)
        return normalizer;
    normalizer_free(normalizer);
    return NULL;
}

void normalizer_free(Normalizer *normalizer)
{
    if (normalizer)
        charsmap_free(normalizer->charsmap);
    free(normalizer);
}

uint64_t normalizer_hash(const Normalizer *normalizer)
{
    return normalizer->hash;
}
