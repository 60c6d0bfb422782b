/* prepare_report.c: what the user is told when a corpus has been prepared. */
#include <stdio.h>
#include <stdlib.h>

#include "data/store/prepare.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

static const double high_unknown_rate = 0.01, high_tokens_per_word = 3;

enum { FEW_DOCUMENTS = 10, LONG_DOCUMENT_TOKENS = 5000, HUGE_DOCUMENT_TOKENS = 100000, HOLDOUT_TOLERANCE = 3 };

static double ratio(int64_t part, int64_t whole)
{
    return (double)part / (double)max_i64(whole, 1);
}

static void describe_dropped(FILE *out, const ReadCounts *read, const SpecialNames *special)
{
    char *added_ids = memory_format("%s, %s, %s and separator ids, which training adds itself", special->cls,
                                    special->sep, special->pad);
    char *masked_ids = memory_format("%s ids whose tokens are not known", special->mask);
    const struct {
        int64_t count;
        const char *reason;
    } losses[] = {{read->invalid_bytes, "bytes that are not valid Unicode"},
                  {read->bad_records, "bad records"},
                  {read->bad_files, "bad files"},
                  {read->empty_documents, "documents without a token"},
                  {read->special_ids, added_ids},
                  {read->masked_ids, masked_ids}};
    const char *label = "dropped";
    for (int i = 0; i < COUNT_OF(losses); i++) {
        if (losses[i].count == 0)
            continue;
        fprintf(out, "%-11s %s: %s\n", label, losses[i].reason, units_count(losses[i].count).text);
        label = "";
    }
    if (*label)
        fprintf(out, "dropped     nothing\n");
    free(added_ids);
    free(masked_ids);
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
    fprintf(out, "%-11s %s (%.3f%%)\n", report->special.unk, units_count(corpus->unknown_tokens).text,
            100 * ratio(corpus->unknown_tokens, corpus->tokens));
    if (corpus->held_documents > 0)
        fprintf(out, "held out    %s of the documents, with %s of the tokens\n",
                units_count(corpus->held_documents).text, units_count(corpus->held_tokens).text);
    describe_dropped(out, &report->read, &report->special);
    fclose(out);
    return text;
}

static void warn_of_vocab(const PrepareReport *report)
{
    const CorpusCounts *corpus = &report->corpus;
    const double unknown_rate = ratio(corpus->unknown_tokens, corpus->tokens);
    if (unknown_rate > high_unknown_rate && report->vocab_trained)
        log_warning("%.1f%% of the tokens are %s; raise the vocabulary's size, or split words of over 100 characters",
                    100 * unknown_rate, report->special.unk);
    else if (unknown_rate > high_unknown_rate)
        log_warning("%.1f%% of the tokens are %s; check lower_case, or train a vocabulary that fits this text with "
                    "`pretrain vocab`",
                    100 * unknown_rate, report->special.unk);
    else if (!report->vocab_trained && ratio(corpus->tokens, corpus->words) > high_tokens_per_word)
        log_warning(
            "a word takes %.1f tokens, so the vocabulary fits this text badly; `pretrain vocab` trains one that does",
            ratio(corpus->tokens, corpus->words));
}

static void warn_of_documents(const CorpusCounts *corpus)
{
    if (corpus->documents == 1)
        log_warning("the input was read as one document, so there is no other document to pair its segments with; if "
                    "it holds more, set --layout");
    else if (corpus->documents <= FEW_DOCUMENTS && corpus->tokens > corpus->documents * LONG_DOCUMENT_TOKENS)
        log_warning("the input was read as only %s, of %s tokens in all; if it holds more, set --layout",
                    units_of(corpus->documents, "document").text, units_count(corpus->tokens).text);
    else if (corpus->longest > HUGE_DOCUMENT_TOKENS && corpus->longest * 2 > corpus->tokens)
        log_warning("one of the %s has %.0f%% of the tokens; if it is really many, set --layout",
                    units_of(corpus->documents, "document").text, 100 * ratio(corpus->longest, corpus->tokens));
}

/* Odds are compared, because a share near a half cannot be many times too large. */
static void warn_of_holdout(const CorpusCounts *corpus, double holdout)
{
    const double odds = ratio(corpus->held_tokens, corpus->tokens - corpus->held_tokens),
                 asked = holdout / (1 - holdout);
    if (corpus->held_documents == 0)
        log_warning("there are too few documents to hold any out; check --layout");
    else if (odds > asked * HOLDOUT_TOLERANCE || odds < asked / HOLDOUT_TOLERANCE)
        log_warning(
            "%.3g%% of the tokens are held out, and --holdout asks for %.3g%%, because whole documents are, and "
            "here that is %s of %s; check --layout, or change --holdout",
            100 * ratio(corpus->held_tokens, corpus->tokens), 100 * holdout, units_count(corpus->held_documents).text,
            units_count(corpus->documents).text);
}

void prepare_warn(const PrepareReport *report)
{
    if (report->up_to_date)
        return;
    warn_of_vocab(report);
    warn_of_documents(&report->corpus);
    if (report->holdout > 0)
        warn_of_holdout(&report->corpus, report->holdout);
    if (report->read.masked_ids > 0)
        log_warning("the data is already masked, and %s %s id%s had to be cut out, since the original tokens are not "
                    "in it; give "
                    "the ids without masks, or JSON Lines with `labels`, or with masked_lm_positions and masked_lm_ids",
                    units_count(report->read.masked_ids).text, report->special.mask,
                    report->read.masked_ids == 1 ? "" : "s");
}
