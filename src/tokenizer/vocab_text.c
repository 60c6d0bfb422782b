/* vocab_text.c: from tokens back to text that a person can read. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "tokenizer/byte_level.h"
#include "tokenizer/vocab_internal.h"
#include "util/memory.h"
#include "util/quote.h"

static bool marks_spaces(const Vocab *vocab)
{
    return vocab->byte_level || *vocab->space_mark;
}

static bool has_prefix(const Vocab *vocab, Text entry)
{
    const Text prefix = text_of(vocab->model.prefix);
    return prefix.length > 0 && entry.length > prefix.length && text_starts_with(entry, prefix.bytes, prefix.length);
}

/* Without a prefix for its later pieces, a word is taken to start with punctuation or a marker. Byte-level BPE writes a
 * space as U+0120 and a newline as U+010A, and SentencePiece writes a space as U+2581. */
bool vocab_continues_word(const Vocab *vocab, int32_t id)
{
    if (*vocab->model.prefix)
        return has_prefix(vocab, vocab_entry(vocab, id));
    const char *token = vocab_token(vocab, id);
    return isalnum((uint8_t)*token) || ((*token & 0x80) && strncmp(token, "\u0120", 2) != 0 &&
                                        strncmp(token, "\u010A", 2) != 0 && strncmp(token, "\u2581", 3) != 0);
}

/* The byte that an entry such as <0x0A> stands for, or -1. */
static int fallback_byte(const Vocab *vocab, Text entry)
{
    const bool is_byte = vocab->model.byte_fallback && entry.length == 6 && text_starts_with(entry, "<0x", 3) &&
                         isxdigit((uint8_t)entry.bytes[3]) && isxdigit((uint8_t)entry.bytes[4]) &&
                         entry.bytes[5] == '>';
    return is_byte ? (int)strtol(entry.bytes + 3, NULL, 16) : -1;
}

int vocab_spell(const Vocab *vocab, int32_t id, char text[VOCAB_MAX_ENTRY_BYTES + 1])
{
    Text entry = vocab_entry(vocab, id);
    if (fallback_byte(vocab, entry) >= 0) {
        text[0] = (char)fallback_byte(vocab, entry);
        return 1;
    }
    const bool is_added = vocab->flags[id] & TOKEN_ADDED;
    int length = 0;
    if (has_prefix(vocab, entry))
        entry = text_from(entry, (int64_t)strlen(vocab->model.prefix));
    else if (!marks_spaces(vocab) || vocab->flags[id] & TOKEN_SPECIAL)
        text[length++] = ' ';
    const Text mark = text_of(vocab->space_mark);
    for (Character character; entry.length > 0; entry = text_from(entry, character.size)) {
        character = character_at(entry.bytes);
        const bool is_mark = mark.length > 0 && text_starts_with(entry, mark.bytes, mark.length);
        const int byte = is_mark ? ' ' : vocab->byte_level && !is_added ? byte_level_byte(character.code) : -1;
        if (byte < 0)
            memcpy(text + length, entry.bytes, (size_t)character.size);
        else
            text[length] = (char)byte;
        length += byte < 0 ? character.size : 1;
    }
    return length;
}

/* The bytes are quoted together, since a character may be spread over several tokens. */
char *vocab_decode(const Vocab *vocab, const int32_t *ids, int64_t count)
{
    int64_t capacity = VOCAB_MAX_ENTRY_BYTES + 1, length = 0;
    for (int64_t i = 0; i < count; i++)
        capacity += vocab_entry(vocab, ids[i]).length + 2;
    char *text = memory_allocate(capacity, 1);
    for (int64_t i = 0; i < count; i++) {
        const bool has_no_word = i == 0 || (i == 1 && ids[0] == vocab->roles[ROLE_CLS]);
        if (has_no_word && has_prefix(vocab, vocab_entry(vocab, ids[i])))
            length += sprintf(text + length, " %s", vocab->model.prefix);
        length += vocab_spell(vocab, ids[i], text + length);
    }
    char *quoted = quote_for_terminal((Text){text, length});
    free(text);
    return quoted;
}

char *vocab_show_token(const Vocab *vocab, int32_t id)
{
    char *decoded = vocab_decode(vocab, &id, 1), *shown = memory_allocate(2 * (int64_t)strlen(decoded) + 1, 1),
         *end = shown;
    const bool has_word = decoded[strspn(decoded, " ")] || !marks_spaces(vocab);
    for (const char *at = decoded + (*decoded == ' ' && has_word); *at; at++) {
        if (*at == '\n' || *at == '\t')
            end = stpcpy(end, *at == '\n' ? "\\n" : "\\t");
        else
            *end++ = *at;
    }
    free(decoded);
    return shown;
}

char *vocab_respell_masks(const Vocab *vocab, Text prompt, int64_t *length)
{
    const Text usual = text_of(bert_special_tokens[ROLE_MASK]), own = vocab_entry(vocab, vocab->roles[ROLE_MASK]);
    char *copy = memory_allocate(prompt.length + prompt.length / usual.length * own.length + 1, 1), *end = copy;
    while (prompt.length > 0) {
        const bool is_mask = text_starts_with(prompt, usual.bytes, usual.length);
        end = mempcpy(end, is_mask ? own.bytes : prompt.bytes, is_mask ? (size_t)own.length : 1);
        prompt = text_from(prompt, is_mask ? usual.length : 1);
    }
    *length = end - copy;
    return copy;
}
