/* predictor.h: a model run forward on given texts, which are packed into passes in the order that they come. */
#ifndef PRETRAIN_RUN_PREDICTOR_H
#define PRETRAIN_RUN_PREDICTOR_H

#include "run/session.h"
#include "tokenizer/tokenizer.h"

typedef enum { PREDICT_MASKS, PREDICT_STATES } Prediction;

typedef struct {
    Session session;
    Prediction kind;
    Vocab *vocab;
    Tokenizer *tokenizer;

    /* The text being read. */
    char *text; /* [TOKENIZER_LONGEST_TEXT] */
    int64_t text_bytes;
    bool is_cut;
    Tokens tokens;
    int32_t *ids; /* [seq_len]: once it has ended, with the special tokens around them */
    int64_t id_count;

    /* The texts that await a pass: their ids, end to end, and where each starts in the batch. */
    int32_t *waiting_ids, *lengths, *places;
    int count, waiting_tokens, masks, next_place;
    void *block;
} Predictor;

/* The model is the settings' `init`. Close the predictor after a failure too. */
bool predictor_open(Predictor *predictor, const Config *settings, Prediction kind, Error *error);
void predictor_close(Predictor *predictor);

/* A text may be read in parts, which are joined with a space or without. A literal special token is that token, as in
 * Hugging Face's pipelines. */
void predictor_begin_text(Predictor *predictor);
void predictor_read(Predictor *predictor, Text part, bool after_space);
/* Cuts the text to seq_len, and returns whether any tokens were dropped. */
bool predictor_end_text(Predictor *predictor);

/* Adds the text to the next pass. False if that is full, and must be run first. */
bool predictor_add(Predictor *predictor);
/* Queues the pass. Its masks are the engine's slots, in order. */
void predictor_run(Predictor *predictor);
/* After a pass for states: a vector for each of its texts, the mean over its tokens or its first token's. */
bool predictor_pool(Predictor *predictor, bool first_only, float *vectors, Error *error);
/* Empties the pass, for the next texts. */
void predictor_clear(Predictor *predictor);

#endif
