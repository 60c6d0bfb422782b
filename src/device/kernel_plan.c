/* kernel_plan.c: making a plan from the trials, storing it and applying it. */
#include "device/kernel_plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "util/file.h"
#include "util/log.h"
#include "util/memory.h"

enum { FORMAT_VERSION = 1, FILE_LIMIT_BYTES = 16 << 20, ALGORITHM_WORDS = 8, WORD_DIGITS = 16 };

static const char baseline[] = "baseline";
static const char *const verdict_names[VERDICT_COUNT] = {"untried",      "sound",   "wrong",
                                                         "unrepeatable", "crashed", "hung"};

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static double number_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

PlanKey kernel_plan_key(Backend *backend, const Site *sites, int count, int64_t example_tokens)
{
    PlanKey key = {0};
    gpu_fingerprint(backend, key.fingerprint);
    uint64_t hash = (uint64_t)ilogb((double)max_i64(example_tokens, 1));
    for (int i = 0; i < count; i++)
        hash = XXH3_64bits_withSeed(sites[i].name, strlen(sites[i].name), hash + (uint64_t)sites[i].size);
    snprintf(key.shape, sizeof key.shape, "%016" PRIx64, hash);
    key.hash = XXH3_64bits_withSeed(key.fingerprint, strlen(key.fingerprint), hash);
    return key;
}

static json_t *algorithm_to_json(const Kernel *kernel)
{
    char digits[ALGORITHM_WORDS * WORD_DIGITS + 1];
    for (size_t i = 0; i < ALGORITHM_WORDS; i++)
        snprintf(digits + i * WORD_DIGITS, WORD_DIGITS + 1, "%016" PRIx64, kernel->algorithm[i]);
    return json_string(digits);
}

static json_t *site_to_json(const Site *site)
{
    json_t *candidates = json_array();
    for (const Candidate *each = site->candidates; each < site->candidates + site->count; each++)
        json_array_append_new(candidates,
                              json_pack("{s:s, s:s, s:s*, s:o*}", "kernel", each->kernel.name, "verdict",
                                        verdict_names[each->verdict], "cause", *each->cause ? each->cause : NULL, "us",
                                        each->verdict == VERDICT_PASSED ? json_real(1e6 * each->seconds) : NULL));
    const Kernel *winner = &site->candidates[site->winner].kernel;
    return json_pack("{s:s, s:s, s:o*, s:o}", "operation", site->name, "kernel", winner->name, "algorithm",
                     site->winner && site->family == FAMILY_MATMUL ? algorithm_to_json(winner) : NULL, "candidates",
                     candidates);
}

json_t *kernel_plan_create(const PlanKey *key, const Site *sites, int count)
{
    json_t *operations = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(operations, site_to_json(&sites[i]));
    return json_pack("{s:i, s:s, s:s, s:o}", "format_version", FORMAT_VERSION, "fingerprint", key->fingerprint, "shape",
                     key->shape, "operations", operations);
}

static json_t *operation_at(const json_t *plan, size_t index)
{
    return json_array_get(json_object_get(plan, "operations"), index);
}

static json_t *candidate_at(const json_t *operation, size_t index)
{
    return json_array_get(json_object_get(operation, "candidates"), index);
}

static bool differs_from_baseline(const json_t *operation)
{
    return strcmp(text_of(operation, "kernel"), baseline) != 0;
}

void kernel_plan_record_times(json_t *plan, double baseline_s, double planned_s)
{
    json_object_set_new(plan, "baseline_pass_ms", json_real(1e3 * baseline_s));
    json_object_set_new(plan, "planned_pass_ms", json_real(1e3 * planned_s));
    json_t *operation;
    for (size_t i = 0; planned_s > baseline_s && (operation = operation_at(plan, i)); i++) {
        json_object_set_new(operation, "kernel", json_string(baseline));
        json_object_del(operation, "algorithm");
    }
}

static Choice choice_of(const json_t *operation)
{
    Choice choice = {0};
    snprintf(choice.site, sizeof choice.site, "%s", text_of(operation, "operation"));
    snprintf(choice.kernel.name, sizeof choice.kernel.name, "%s", text_of(operation, "kernel"));
    const char *digits = text_of(operation, "algorithm");
    for (size_t i = 0; i < ALGORITHM_WORDS && i < strlen(digits) / WORD_DIGITS; i++) {
        char word[WORD_DIGITS + 1] = "";
        choice.kernel.algorithm[i] = strtoull(memcpy(word, digits + i * WORD_DIGITS, WORD_DIGITS), NULL, 16);
    }
    return choice;
}

static int list_choices(const json_t *plan, Choice choices[MAX_SITES])
{
    int count = 0;
    const json_t *operation;
    for (size_t i = 0; count < MAX_SITES && (operation = operation_at(plan, i)); i++)
        if (differs_from_baseline(operation))
            choices[count++] = choice_of(operation);
    return count;
}

int kernel_plan_apply(const json_t *plan, Backend *backend)
{
    Choice choices[MAX_SITES];
    const int count = list_choices(plan, choices);
    gpu_set_plan(backend, choices, count);
    return count;
}

bool kernel_plans_choose_alike(const json_t *plan, const json_t *other)
{
    Choice choices[2][MAX_SITES];
    const int count = list_choices(plan, choices[0]);
    return count == list_choices(other, choices[1]) &&
           memcmp(choices[0], choices[1], (size_t)count * sizeof(Choice)) == 0;
}

json_t *kernel_plan_find(const json_t *plans, const PlanKey *key, bool same_shape)
{
    json_t *plan;
    for (size_t i = 0; (plan = json_array_get(plans, i)); i++)
        if (strcmp(text_of(plan, "fingerprint"), key->fingerprint) == 0 &&
            (!same_shape || strcmp(text_of(plan, "shape"), key->shape) == 0))
            return plan;
    return NULL;
}

static bool has_known_kernel(const json_t *operation)
{
    if (strncmp(text_of(operation, "operation"), "product ", strlen("product ")) == 0 &&
        differs_from_baseline(operation))
        return strspn(text_of(operation, "algorithm"), "0123456789abcdef") == (size_t)ALGORITHM_WORDS * WORD_DIGITS;
    for (int i = 0; gpu_variant_name(i); i++)
        if (strcmp(text_of(operation, "kernel"), gpu_variant_name(i)) == 0)
            return true;
    return !differs_from_baseline(operation);
}

static bool check_plan(const json_t *plan, const char *path, Error *error)
{
    if (number_of(plan, "format_version") != FORMAT_VERSION || !*text_of(plan, "fingerprint"))
        return error_set(error, ERROR_INPUT, "%s: holds no kernel plan that this version can read", path);
    const json_t *operation;
    for (size_t i = 0; (operation = operation_at(plan, i)); i++)
        if (!has_known_kernel(operation))
            return error_set(error, ERROR_INPUT, "%s: \"%s\" is not a kernel that this build has for \"%s\"", path,
                             text_of(operation, "kernel"), text_of(operation, "operation"));
    return true;
}

json_t *kernel_plans_read(const char *path, Error *error)
{
    int64_t size_bytes = 0;
    char *text = file_read(path, FILE_LIMIT_BYTES, &size_bytes, error);
    if (!text)
        return NULL;
    json_error_t fault;
    const size_t bom_bytes = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_t *file = json_loadb(text + bom_bytes, (size_t)size_bytes - bom_bytes, 0, &fault);
    json_t *plans = json_object_get(file, "kernel_plans");
    bool ok = file || error_set(error, ERROR_INPUT, "%s:%d: is not JSON in UTF-8: %s", path, fault.line, fault.text);
    for (size_t i = 0; ok && (i == 0 || i < json_array_size(plans)); i++)
        ok = check_plan(json_array_get(plans, i), path, error);
    plans = ok ? json_incref(plans) : NULL;
    json_decref(file);
    free(text);
    return plans;
}

bool kernel_plans_write(const char *path, const json_t *plans, Error *error)
{
    json_t *file = json_pack("{s:O}", "kernel_plans", plans);
    char *dumped = json_dumps(file, JSON_INDENT(2) | JSON_REAL_PRECISION(5)), *text = memory_format("%s\n", dumped);
    const bool ok = file_write(path, text, (int64_t)strlen(text), error);
    free(text);
    free(dumped);
    json_decref(file);
    return ok;
}

static char *cache_path(const PlanKey *key)
{
    static const char *const locations[][2] = {
        {"PRETRAIN_CACHE", ""}, {"XDG_CACHE_HOME", "/pretrain"}, {"HOME", "/.cache/pretrain"}};
    for (int i = 0; i < COUNT_OF(locations); i++) {
        const char *folder = getenv(locations[i][0]);
        if (folder && *folder)
            return memory_format("%s%s/kernels/%016" PRIx64 ".json", folder, locations[i][1], key->hash);
    }
    return NULL;
}

json_t *kernel_plan_from_cache(const PlanKey *key)
{
    char *path = cache_path(key);
    json_t *plans = path ? kernel_plans_read(path, &(Error){0}) : NULL;
    json_t *plan = json_incref(kernel_plan_find(plans, key, true));
    json_decref(plans);
    free(path);
    return plan;
}

void kernel_plan_to_cache(const PlanKey *key, json_t *plan)
{
    char *path = cache_path(key);
    if (!path)
        return;
    json_t *plans = json_pack("[O]", plan);
    Error error;
    if (!file_make_parent(path, &error) || !kernel_plans_write(path, plans, &error))
        log_warning("%s; each new run will choose its kernels again, unless PRETRAIN_CACHE names another folder",
                    error.message);
    json_decref(plans);
    free(path);
}

void kernel_plan_warn(const json_t *plan)
{
    static const char *const faults[VERDICT_COUNT] = {[VERDICT_WRONG] = "gave WRONG RESULTS",
                                                      [VERDICT_UNREPEATABLE] = "was not deterministic",
                                                      [VERDICT_CRASHED] = "crashed",
                                                      [VERDICT_HUNG] = "hung"};
    const json_t *operation, *candidate;
    for (size_t i = 0; (operation = operation_at(plan, i)); i++)
        for (size_t j = 0; (candidate = candidate_at(operation, j)); j++)
            for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
                if (faults[verdict] && strcmp(text_of(candidate, "verdict"), verdict_names[verdict]) == 0)
                    log_warning("%s %s in its trial (%s%s%s), and is left out. Training is correct without it; please "
                                "report this with the output of `pretrain doctor`",
                                text_of(candidate, "kernel"), faults[verdict], text_of(operation, "operation"),
                                *text_of(candidate, "cause") ? ": " : "", text_of(candidate, "cause"));
}

char *kernel_plan_describe(const json_t *plan)
{
    char variants[512] = "", gain[64] = "";
    int algorithms = 0;
    const json_t *operation;
    for (size_t i = 0; (operation = operation_at(plan, i)); i++) {
        char name[64];
        snprintf(name, sizeof name, ", %s,", text_of(operation, "kernel"));
        if (json_object_get(operation, "algorithm"))
            algorithms++;
        else if (differs_from_baseline(operation) && !strstr(variants, name))
            snprintf(variants + strlen(variants) - (*variants != 0), sizeof variants - strlen(variants), "%s", name);
    }
    if (!algorithms && !*variants)
        return memory_format("the baseline");
    if (number_of(plan, "planned_pass_ms") > 0)
        snprintf(gain, sizeof gain, "; a pass took %.0f%% of the baseline's time",
                 100 * number_of(plan, "planned_pass_ms") / number_of(plan, "baseline_pass_ms"));
    return memory_format("%s%s%d timed cuBLASLt algorithm%s%s", *variants ? variants + 2 : "", *variants ? " and " : "",
                         algorithms, algorithms == 1 ? "" : "s", gain);
}

void kernel_plan_print(const json_t *plan)
{
    printf("\nkernel trials, in microseconds a call; * marks the one chosen\n");
    const json_t *operation, *candidate;
    for (size_t i = 0; (operation = operation_at(plan, i)); i++) {
        printf("%s\n", text_of(operation, "operation"));
        for (size_t j = 0; (candidate = candidate_at(operation, j)); j++) {
            const char *name = text_of(candidate, "kernel");
            printf("%s%s%s ",
                   j % 4 ? ", "
                   : j   ? ",\n    "
                         : "    ",
                   name, strcmp(name, text_of(operation, "kernel")) == 0 ? "*" : "");
            if (json_object_get(candidate, "us"))
                printf("%.1f", number_of(candidate, "us"));
            else
                printf("%s", text_of(candidate, "verdict"));
        }
        putchar('\n');
    }
    if (number_of(plan, "planned_pass_ms") > 0)
        printf("a whole pass: %.2f ms with the baseline, %.2f ms with the winners\n",
               number_of(plan, "baseline_pass_ms"), number_of(plan, "planned_pass_ms"));
}
