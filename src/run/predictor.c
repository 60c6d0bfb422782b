/* predictor.c: a pass takes only the rows and slots that its texts need, so one short prompt is quick. Shapes then vary
 * too much for graphs. */
#include "run/predictor.h"

#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

/* Any token of a prompt may be a mask, and each has a row of logits, so passes for masks are kept small. */
enum { LONGEST_DEFAULT_TEXT = 512, MASK_PASS_ROWS = 2, STATE_PASS_ROWS = 4096 };

bool predictor_open(Predictor *predictor, const Config *settings, Prediction kind, Error *error)
{
    Session *session = &predictor->session;
    *session = session_begin(settings);
    predictor->kind = kind;
    plan_for_prediction(session->plan, kind == PREDICT_MASKS ? MASK_PASS_ROWS : STATE_PASS_ROWS);
    if (!session_open_device(session, error) || (kind == PREDICT_MASKS && !session_require_heads(session, error)) ||
        !(predictor->vocab = corpus_load_vocab(session->plan, error)) ||
        !vocab_check_reads_text(predictor->vocab, error))
        return false;
    plan_default_seq_len(session->plan, LONGEST_DEFAULT_TEXT);
    session->slots_per_row = kind == PREDICT_MASKS ? session->config->seq_len : 1;
    session->headless = kind == PREDICT_STATES;
    if (!session_create_engine(session, 0, error) || !session_start_weights(session, error))
        return false;
    const int64_t tokens = batch_tokens(session->options.capacity);
    predictor->tokenizer = tokenizer_create(predictor->vocab, SPECIALS_AS_TOKENS);
    predictor->text = memory_allocate(TOKENIZER_LONGEST_TEXT, 1);
    predictor->ids = memory_allocate(session->config->seq_len, sizeof(int32_t));
    predictor->block = memory_allocate(batch_size_bytes(session->options.capacity), 1);
    predictor->waiting_ids = memory_allocate(tokens, sizeof(int32_t));
    predictor->lengths = memory_allocate(tokens, sizeof(int32_t));
    predictor->places = memory_allocate(tokens, sizeof(int32_t));
    return true;
}

void predictor_close(Predictor *predictor)
{
    free(predictor->places);
    free(predictor->lengths);
    free(predictor->waiting_ids);
    free(predictor->block);
    free(predictor->ids);
    free(predictor->text);
    tokens_free(&predictor->tokens);
    tokenizer_destroy(predictor->tokenizer);
    vocab_free(predictor->vocab);
    session_close(&predictor->session);
}

void predictor_begin_text(Predictor *predictor)
{
    predictor->text_bytes = 0;
    predictor->is_cut = false;
}

/* What is dropped here lies far beyond seq_len tokens. */
static void append(Predictor *predictor, Text part)
{
    const int64_t length = min_i64(part.length, TOKENIZER_LONGEST_TEXT - predictor->text_bytes);
    memcpy(predictor->text + predictor->text_bytes, part.bytes, (size_t)length);
    predictor->text_bytes += length;
    predictor->is_cut |= length < part.length;
}

void predictor_read(Predictor *predictor, Text part, bool after_space)
{
    if (after_space && predictor->text_bytes > 0)
        append(predictor, text_of(" "));
    append(predictor, part);
}

bool predictor_end_text(Predictor *predictor)
{
    Tokens *tokens = &predictor->tokens;
    tokens->count = 0;
    tokenizer_encode(predictor->tokenizer, (Text){predictor->text, predictor->text_bytes}, tokens);
    const SpecialIds special = vocab_special_ids(predictor->vocab);
    const int64_t kept = min_i64(tokens->count, predictor->session.config->seq_len - 2);
    predictor->ids[0] = special.cls;
    for (int64_t i = 0; i < kept; i++)
        predictor->ids[1 + i] = tokens->ids[i];
    predictor->ids[1 + kept] = special.sep;
    predictor->id_count = kept + 2;
    return predictor->is_cut || kept < tokens->count;
}

bool predictor_add(Predictor *predictor)
{
    const BatchShape capacity = predictor->session.options.capacity;
    const int length = (int)predictor->id_count;
    int place = predictor->next_place;
    if (place % capacity.seq_len + length > capacity.seq_len)
        place = (int)round_up(place, capacity.seq_len);
    if (place + length > batch_tokens(capacity))
        return false;
    memcpy(predictor->waiting_ids + predictor->waiting_tokens, predictor->ids, (size_t)length * sizeof(int32_t));
    for (int i = 0; predictor->kind == PREDICT_MASKS && i < length; i++)
        predictor->masks += predictor->ids[i] == vocab_special_ids(predictor->vocab).mask;
    predictor->waiting_tokens += length;
    predictor->lengths[predictor->count] = length;
    predictor->places[predictor->count++] = place;
    predictor->next_place = place + length;
    return true;
}

static BatchShape pass_shape(const Predictor *predictor)
{
    const int seq_len = predictor->session.config->seq_len, rows = (int)divide_up(predictor->next_place, seq_len);
    return (BatchShape){
        rows, rows == 1 ? predictor->next_place : seq_len, {(int32_t)max_i64(divide_up(predictor->masks, rows), 1)}};
}

void predictor_run(Predictor *predictor)
{
    const SpecialIds special = vocab_special_ids(predictor->vocab);
    const Batch batch = batch_view(predictor->block, pass_shape(predictor));
    batch_clear(&batch, special.pad);
    const int32_t *id = predictor->waiting_ids;
    for (int text = 0, slot = 0; text < predictor->count; text++) {
        const int place = predictor->places[text], length = predictor->lengths[text];
        const int column = place % batch.shape.seq_len;
        for (int token = place; token < place + length; token++, id++) {
            batch.lookups[LOOKUP_WORD].keys[token] = *id;
            batch.spans[token] = (Span){(uint16_t)column, (uint16_t)(column + length)};
            if (predictor->kind == PREDICT_MASKS && *id == special.mask)
                batch.slot_tokens[slot++] = token;
        }
    }
    batch_finish(&batch);
    engine_evaluate(predictor->session.engine, &batch);
}

bool predictor_pool(Predictor *predictor, bool first_only, float *vectors, Error *error)
{
    const int64_t tokens = batch_tokens(pass_shape(predictor)), width = predictor->session.config->model.hidden_size;
    int32_t *groups = memory_allocate(tokens, sizeof *groups);
    for (int64_t token = 0; token < tokens; token++)
        groups[token] = predictor->count;
    for (int text = 0; text < predictor->count; text++)
        for (int i = 0; i < (first_only ? 1 : predictor->lengths[text]); i++)
            groups[predictor->places[text] + i] = text;
    const bool ok = engine_sum_states(predictor->session.engine, groups, predictor->count, vectors, error);
    for (int text = 0; !first_only && text < predictor->count; text++)
        for (int64_t i = 0; i < width; i++)
            vectors[text * width + i] /= (float)predictor->lengths[text];
    free(groups);
    return ok;
}

void predictor_clear(Predictor *predictor)
{
    predictor->count = predictor->waiting_tokens = predictor->masks = predictor->next_place = 0;
}
