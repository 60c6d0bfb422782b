/* download.c: `pretrain download`, which fills the Hugging Face cache. No other command talks to a hub. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/download_choice.h"
#include "formats/hub/environment.h"
#include "formats/hub/snapshot.h"
#include "util/file.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/quote.h"
#include "util/units.h"

static void describe_choice(HubRepository repository, const HubListing *listing)
{
    int64_t count = 0, size_bytes = 0;
    for (int i = 0; i < listing->count; i++) {
        count += listing->files[i].is_chosen;
        size_bytes += listing->files[i].is_chosen ? listing->files[i].size_bytes : 0;
    }
    log_info("%s at commit %.7s: taking %s of its %s, %s", repository.name, listing->commit, units_count(count).text,
             units_of(listing->count, "file").text, units_bytes(size_bytes).text);
}

/* Training on the folder would read these too. */
static void mention_earlier_data(const HubListing *listing, const char *folder)
{
    const char *first = NULL;
    int64_t count = 0;
    for (const HubFile *file = listing->files; file < listing->files + listing->count; file++)
        if (!file->is_chosen && folder_holds(folder, file->path) && download_is_data(file->path) && !count++)
            first = file->path;
    if (first)
        log_warning("the folder also holds %s from an earlier download, such as %s; to leave those out, give --data a "
                    "subfolder or a pattern",
                    units_of(count, "data file").text, first);
}

static char *fetch(HubRepository repository, const PathList *patterns, Error *error)
{
    HubLibraries libraries;
    HubListing listing = {0};
    HubClient *client = hub_libraries_open(&libraries, error) ? hub_client_open(&libraries, repository, error) : NULL;
    if (!client)
        return NULL;
    char *folder = NULL, *cached = hub_cache_find(repository);
    if (!hub_client_list(client, &listing, error)) {
        if (cached && error->kind == ERROR_SYSTEM)
            error_write(error, error->kind, "%s. HF_HUB_OFFLINE=1 gives the copy that is cached", error->message);
    } else if (download_choose(&listing, repository, patterns, error)) {
        describe_choice(repository, &listing);
        folder = hub_snapshot_fill(&libraries, client, repository, &listing, error);
    }
    if (!folder)
        error_prefix(error, "%s", repository.name);
    else if (repository.is_dataset)
        mention_earlier_data(&listing, folder);
    free(cached);
    hub_listing_free(&listing);
    hub_client_close(client);
    return folder;
}

static char *find_offline(HubRepository repository, const char *variable, Error *error)
{
    char *folder = hub_cache_find(repository), *cache = hub_environment_cache();
    if (folder)
        log_info("%s is set, so this is what the cache holds, whether or not it is current and complete", variable);
    else
        error_write(error, ERROR_INPUT, "%s: is not in the cache (%s), and %s forbids downloading; unset it",
                    repository.name, cache, variable);
    free(cache);
    return folder;
}

static bool download(HubRepository repository, const PathList *patterns, Error *error)
{
    if (!hub_cache_is_name(repository.name))
        return error_set(error, ERROR_INPUT,
                         "\"%s\" is not a name on the hub; give OWNER/NAME, such as google-bert/bert-base-uncased, and "
                         "add --dataset for a dataset",
                         repository.name);
    /* A limit on file sizes should be an error like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    const char *offline = hub_environment_offline();
    char *folder = offline ? find_offline(repository, offline, error) : fetch(repository, patterns, error);
    if (!folder)
        return false;
    char *shown = quote_for_terminal(text_of(folder));
    puts(shown);
    free(shown);
    free(folder);
    return true;
}

static void split_at_commas(const PathList *values, PathList *parts)
{
    for (int i = 0; i < values->count; i++)
        for (char *rest = values->paths[i]; rest;)
            path_list_add(parts, strsep(&rest, ","));
}

bool command_download(int argc, char **argv, Error *error)
{
    HubRepository repository = {0};
    const Option options[] = {
        OPTION_SWITCH("dataset", &repository.is_dataset, "NAME is a dataset, not a model."),
        OPTION_REPEATED("include", "PATTERN",
                        "Take only the files that match, such as 'en/*' or '*train*'. Repeat the flag, or join "
                        "patterns with commas."),
        {0}};
    Arguments arguments = {
        .usage = "download NAME [--dataset] [--include PATTERN]",
        .summary = "Downloads a model or a dataset into the Hugging Face cache, and prints its folder. It takes only "
                   "the\nfiles that pretrain can use, checks their hashes, and resumes when it is run again. It reads "
                   "HF_TOKEN,\nHF_ENDPOINT, HF_HOME, HF_HUB_CACHE, HF_HUB_OFFLINE and the proxy variables.",
        .examples = "  pretrain download google-bert/bert-base-uncased\n"
                    "  pretrain download wikimedia/wikipedia --dataset --include 20231101.simple\n",
        .options = options,
        .operand_kind = OPERANDS_TEXT};
    PathList patterns = {0};
    bool ok = arguments_parse(&arguments, argc, argv, error) &&
              (arguments.operand_count > 0 || arguments_missing(&arguments, "NAME", error)) &&
              (arguments.operand_count == 1 ||
               error_set(error, ERROR_INPUT,
                         "\"%s\" belongs to no flag; give one NAME, and each pattern in quotes after an --include",
                         arguments.operands[1]));
    if (ok) {
        repository.name = arguments.operands[0];
        split_at_commas(&arguments.repeated, &patterns);
        ok = download(repository, &patterns, error);
    }
    path_list_free(&patterns);
    path_list_free(&arguments.repeated);
    return ok;
}
