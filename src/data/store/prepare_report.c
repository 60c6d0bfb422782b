/* prepare_report.c: what the user is told when a corpus has been prepared. */
#include <stdio.h>
#include <stdlib.h>

#include "data/store/prepare.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

static const double high_unknown_rate = 0.01, high_tokens_per_word = 3, high_invalid_rate = 1e-3;

static double ratio(int64_t part, int64_t whole)
{
    return (double)part / (double)max_i64(whole, 1);
}

static void describe_dropped(FILE *out, const ReadCounts *read)
{
    const struct {
        int64_t count;
        const char *reason;
    } losses[] = {{read->invalid_bytes, "bytes that are not valid Unicode"},
                  {read->bad_records, "bad records"},
                  {read->empty_documents, "documents without a token"},
                  {read->special_ids, "[CLS], [SEP], [PAD] and separator ids, which training adds itself"},
                  {read->masked_ids, "[MASK] ids whose tokens are not known"}};
    const char *label = "dropped";
    for (int i = 0; i < COUNT_OF(losses); i++) {
        if (losses[i].count == 0)
            continue;
        fprintf(out, "%-11s %s: %s\n", label, losses[i].reason, units_count(losses[i].count).text);
        label = "";
    }
    if (*label)
        fprintf(out, "dropped     nothing\n");
}

char *prepare_describe(const PrepareReport *report)
{
    const CorpusCounts *corpus = &report->corpus;
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return memory_format("%s", "");
    const double megabytes = (double)report->read.stored_bytes / 1e6;
    fprintf(out, "input       %s, %.2f MB, in %.2f s (%.0f MB/s)\n", units_of(report->files, "file").text, megabytes,
            report->seconds, megabytes / report->seconds);
    fprintf(out, "vocabulary  %s entries, %s%s\n", units_count(report->vocab_size).text,
            report->lower_case ? "uncased" : "cased", report->vocab_trained ? ", trained on the input" : "");
    fprintf(out, "documents   %s, with %s\n", units_count(corpus->documents).text,
            units_of(corpus->sentences, "sentence").text);
    fprintf(out, "tokens      %s, %.2f a word\n", units_count(corpus->tokens).text,
            ratio(corpus->tokens, corpus->words));
    fprintf(out, "lengths     shortest %s, median %s, mean %s, longest %s tokens a document; none is truncated\n",
            units_count(corpus->shortest).text, units_count(corpus->median).text,
            units_count((corpus->tokens + corpus->documents / 2) / corpus->documents).text,
            units_count(corpus->longest).text);
    fprintf(out, "[UNK]       %s (%.3f%%)\n", units_count(corpus->unknown_tokens).text,
            100 * ratio(corpus->unknown_tokens, corpus->tokens));
    if (corpus->held_documents > 0)
        fprintf(out, "held out    %s of the documents, with %s of the tokens\n",
                units_count(corpus->held_documents).text, units_count(corpus->held_tokens).text);
    describe_dropped(out, &report->read);
    fclose(out);
    return text;
}

void prepare_warn(const PrepareReport *report)
{
    const CorpusCounts *corpus = &report->corpus;
    const double unknown_rate = ratio(corpus->unknown_tokens, corpus->tokens);
    if (unknown_rate > high_unknown_rate && report->vocab_trained)
        log_warning(
            "%.1f%% of the tokens are [UNK]; raise the vocabulary's size, or split words of over 100 characters",
            100 * unknown_rate);
    else if (unknown_rate > high_unknown_rate)
        log_warning("%.1f%% of the tokens are [UNK]; check lower_case, or train a vocabulary that fits this text with "
                    "`pretrain vocab`",
                    100 * unknown_rate);
    else if (!report->vocab_trained && ratio(corpus->tokens, corpus->words) > high_tokens_per_word)
        log_warning(
            "a word takes %.1f tokens, so the vocabulary fits this text badly; `pretrain vocab` trains one that does",
            ratio(corpus->tokens, corpus->words));
    if (ratio(report->read.invalid_bytes, report->read.stored_bytes) > high_invalid_rate)
        log_warning("%s bytes were dropped as invalid; if the text is in another encoding, convert it, as with `iconv "
                    "-f CP1252 -t UTF-8`",
                    units_count(report->read.invalid_bytes).text);
}
