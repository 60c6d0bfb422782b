/* tokenizer.h: text to the ids that Hugging Face's fast tokenizer gives, with no special tokens added. Safe to share
 * between threads. */
#ifndef PRETRAIN_TOKENIZER_TOKENIZER_H
#define PRETRAIN_TOKENIZER_TOKENIZER_H

#include "tokenizer/vocab.h"
#include "util/text.h"

typedef struct Tokenizer Tokenizer;

/* The vocabulary must outlive the tokenizer, and must pass vocab_check_reads_text before any text is encoded. */
Tokenizer *tokenizer_create(const Vocab *vocab);
/* Accepts NULL. */
void tokenizer_destroy(Tokenizer *tokenizer);

/* Returns how many ids it wrote, which is at most the text's length in bytes. Encoding sentences one by one gives the
 * same ids as encoding them together. A special token in the text, such as [MASK], is treated as plain text. Bytes that
 * are not UTF-8 are dropped, and their number is added to `invalid_bytes`. */
int64_t tokenizer_encode(const Tokenizer *tokenizer, Text text, int32_t *ids, int64_t *invalid_bytes);
/* The same, except that a special token in the text gets its own id. */
int64_t tokenizer_encode_prompt(const Tokenizer *tokenizer, Text text, int32_t *ids, int64_t *invalid_bytes);

/* Splits long text at places where tokenizing the parts gives the same ids as tokenizing the whole. */
TextSplitter *tokenizer_splitter(const Tokenizer *tokenizer);

#endif
