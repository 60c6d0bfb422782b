/* bench_profile.c: a profile as a table and as JSON, for one step and with the slowest operation first. */
#include "cli/bench_profile.h"

#include <stdio.h>
#include <stdlib.h>

static int slowest_first(const void *a, const void *b)
{
    const double first = ((const ProfileEntry *)a)->seconds, second = ((const ProfileEntry *)b)->seconds;
    return (first < second) - (first > second);
}

static int list_one_step(const BenchProfile *measured, ProfileEntry *entries)
{
    const int steps = measured->steps;
    int count = 0;
    for (int kind = 0; kind < PROFILE_KINDS; kind++) {
        const ProfileEntry *all = &measured->profile.entries[kind];
        if (all->calls)
            entries[count++] = (ProfileEntry){all->name, all->calls / steps, all->seconds / steps, all->bytes / steps,
                                              all->flops / steps};
    }
    qsort(entries, (size_t)count, sizeof *entries, slowest_first);
    return count;
}

/* The operation's time at the roofline: bound by bandwidth or by compute, whichever is slower. */
static double roofline_seconds(const ProfileEntry *entry, const Roofline *roofline)
{
    return fmax(entry->bytes / roofline->bytes_per_s, entry->flops / roofline->flops_per_s);
}

void bench_profile_print(const BenchProfile *measured)
{
    ProfileEntry entries[PROFILE_KINDS];
    const int count = list_one_step(measured, entries);
    double total_seconds = 0, total_roofline_seconds = 0;
    for (int i = 0; i < count; i++) {
        total_seconds += entries[i].seconds;
        total_roofline_seconds += roofline_seconds(&entries[i], &measured->roofline);
    }
    printf("roofline     copy %.4g GB/s, matrix product %.3g TFLOP/s, both measured just now\n\n",
           measured->roofline.bytes_per_s / 1e9, measured->roofline.flops_per_s / 1e12);
    printf("%-24s %7s %10s %7s %9s %9s %11s\n", "operation", "calls", "ms a step", "share", "GB/s", "TFLOP/s",
           "of roofline");
    for (const ProfileEntry *entry = entries; entry < entries + count; entry++) {
        char rate[16] = "";
        if (entry->flops > 0)
            snprintf(rate, sizeof rate, "%.3g", entry->flops / entry->seconds / 1e12);
        printf("%-24s %7lld %10.2f %6.1f%% %9.1f %9s %10.0f%%\n", entry->name, (long long)entry->calls,
               1e3 * entry->seconds, 100 * entry->seconds / total_seconds, entry->bytes / entry->seconds / 1e9, rate,
               100 * roofline_seconds(entry, &measured->roofline) / entry->seconds);
    }
    printf("%-32s %10.2f %38.0f%%\n", "all", 1e3 * total_seconds, 100 * total_roofline_seconds / total_seconds);
}

json_t *bench_profile_to_json(const BenchProfile *measured)
{
    ProfileEntry entries[PROFILE_KINDS];
    const int count = list_one_step(measured, entries);
    json_t *list = json_array();
    for (const ProfileEntry *entry = entries; entry < entries + count; entry++)
        json_array_append_new(list, json_pack("{s:s, s:I, s:f, s:f, s:f}", "operation", entry->name, "calls",
                                              (json_int_t)entry->calls, "ms", 1e3 * entry->seconds, "bytes",
                                              entry->bytes, "flops", entry->flops));
    json_t *object = json_pack("{s:o}", "profile", list);
    json_object_set_new(object, "copy_bytes_per_s", json_real(measured->roofline.bytes_per_s));
    json_object_set_new(object, "gemm_flops_per_s", json_real(measured->roofline.flops_per_s));
    return object;
}
