/* bert_tokenizer.h: BERT's normalizer, pre-tokenizer and WordPiece model, fused into one pass for speed. */
#ifndef PRETRAIN_TOKENIZER_BERT_TOKENIZER_H
#define PRETRAIN_TOKENIZER_BERT_TOKENIZER_H

#include <jansson.h>

#include "tokenizer/vocab.h"

typedef struct BertTokenizer BertTokenizer;

/* The rules of a vocab.txt, as Vocab.rules holds them. The normalizer does not yet state a casing. */
json_t *bert_tokenizer_rules(void);
/* Whether the vocabulary has exactly those rules, and no added token but special ones. */
bool bert_tokenizer_suits(const Vocab *vocab);

BertTokenizer *bert_tokenizer_create(const Vocab *vocab);
/* Accepts NULL. */
void bert_tokenizer_destroy(BertTokenizer *model);

/* Returns how many ids it wrote, which is at most the text's length. Text may be cut between any two words. Safe to
 * call from several threads. */
int64_t bert_tokenizer_encode(const BertTokenizer *model, Text text, int32_t *ids, int64_t *invalid_bytes);

#endif
