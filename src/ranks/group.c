/* group.c: every meeting goes through the leader, which hears the ranks in order and then answers all. */
#include "ranks/group.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ranks/open_mpi.h"
#include "ranks/socket.h"
#include "ranks/watchdog.h"
#include "util/clock.h"
#include "util/job.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

enum { PIECE_ELEMENTS = 1 << 18 };
static const double parting_s = 10;

struct ProcessGroup {
    Placement placement;
    Peers peers;
    Watchdog *watchdog; /* NULL until all have met */
    bool failed;
};

static const GroupHooks *hooks;
static Watchdog *_Atomic on_watch; /* for signal handlers */

void group_set_hooks(const GroupHooks *process_hooks)
{
    hooks = process_hooks;
}

/* The ranks of `gpus` share a terminal, where one message is enough. */
static bool leaves_reports_to_leader(const ProcessGroup *group)
{
    return group->placement.launcher == LAUNCHER_OWN && group->placement.rank > 0;
}

static void raise_alarm(void *context, const Error *error, bool leader_knows)
{
    const ProcessGroup *group = context;
    hooks->end_children(true);
    hooks->exit_now(leader_knows && leaves_reports_to_leader(group) ? &(Error){.kind = error->kind} : error);
}

static bool apply_gpus_key(Placement *placement, const Config *config, Error *error)
{
    if (config->gpus == 1)
        return true;
    if (placement->ranks > 1)
        return config->gpus == CONFIG_ALL || config->gpus == placement->local_ranks ||
               error_set(error, ERROR_INPUT,
                         "gpus = %d starts ranks on one machine, but %s has started %d already; leave gpus out, and "
                         "have it start one process for each GPU",
                         config->gpus, placement_launcher_name(placement), placement->ranks);
    int ranks = config->gpus;
    if (ranks == CONFIG_ALL)
        ranks = config->device == DEVICE_CPU ? 1 : (int)max_i64(hooks->count_gpus() - config->device, 1);
    *placement = (Placement){
        .launcher = LAUNCHER_OWN, .ranks = ranks, .local_ranks = ranks, .host = "127.0.0.1", .job = (uint64_t)getpid()};
    return true;
}

typedef struct {
    double seconds;
    atomic_bool cancelled;
} Fuse;

/* MPI waits for ever, and does not say for whom. */
static bool burn(void *context, Error *error)
{
    const Fuse *fuse = context;
    for (const double began = clock_seconds(); !fuse->cancelled; usleep(10000)) {
        if (clock_seconds() - began < fuse->seconds)
            continue;
        error_write(error, ERROR_SYSTEM,
                    "not all ranks had joined MPI within %s; to learn which are missing, pass -x MASTER_ADDR=HOST to "
                    "mpirun with rank 0's machine, or raise rank_timeout",
                    units_time(fuse->seconds).text);
        hooks->exit_now(error);
    }
    return true;
}

static bool find_host(Placement *placement, double timeout_s, Error *error)
{
    if (*placement->host)
        return true;
    if (placement->launcher != LAUNCHER_OPEN_MPI || !open_mpi_is_built())
        return error_set(error, ERROR_INPUT,
                         "this is rank %d of %d under %s, which does not say where rank 0 is; set MASTER_ADDR to its "
                         "machine's name for all ranks",
                         placement->rank, placement->ranks, placement_launcher_name(placement));
    gethostname(placement->host, sizeof placement->host - 1);
    Fuse fuse = {.seconds = timeout_s};
    Job timer = {0};
    job_start(&timer, burn, &fuse);
    const bool ok = open_mpi_start(error) && open_mpi_broadcast(placement->host, sizeof placement->host, error);
    fuse.cancelled = true;
    return job_finish(&timer, error) && ok;
}

static bool gather(ProcessGroup *group, double timeout_s, Error *error)
{
    Placement *placement = &group->placement;
    hooks->prepare(placement->rank ? 0 : LINE_COUNT * placement->ranks);
    if (!find_host(placement, timeout_s, error))
        return false;
    int listener = placement->rank ? -1 : rendezvous_listen(placement, error);
    if (!placement->rank && listener < 0)
        return false;
    const bool started = placement->launcher != LAUNCHER_OWN || hooks->start_children(placement, error);
    if (!started || placement->rank) {
        wire_close(listener);
        listener = -1;
    }
    if (!started || !rendezvous_gather(placement, listener, timeout_s, &group->peers, error))
        return false;
    group->watchdog = watchdog_start(&group->peers, placement->rank, timeout_s, raise_alarm, group, error);
    on_watch = group->watchdog;
    return group->watchdog != NULL;
}

bool group_dismiss(void)
{
    Watchdog *watchdog = on_watch;
    if (watchdog)
        watchdog_dismiss(watchdog);
    return watchdog != NULL;
}

bool group_open(ProcessGroup **group, const Config *config, bool only_plans, Error *error)
{
    Placement placement;
    if (!placement_read(&placement, error))
        return false;
    assert(hooks || (placement.ranks == 1 && config->gpus == 1));
    if (!apply_gpus_key(&placement, config, error))
        return false;
    if (placement.ranks == 1)
        return true;
    if (config->batch_size < placement.ranks)
        return error_set(
            error, ERROR_INPUT,
            "batch_size = %d counts the rows of all ranks together, and leaves some of the %d without one; "
            "raise it, or use fewer ranks",
            config->batch_size, placement.ranks);
    *group = memory_allocate(1, sizeof **group);
    (*group)->placement = placement;
    const bool ok = only_plans || gather(*group, config->rank_timeout, error);
    if ((*group)->placement.rank)
        log_restrict(LOG_NOTHING, (*group)->placement.rank);
    return ok;
}

void group_fail(ProcessGroup *group, const Error *error)
{
    if (!group)
        return;
    group->failed = true;
    if (group->watchdog)
        watchdog_fail(group->watchdog, error);
    else
        watchdog_tell(&group->peers, error);
}

/* No rank may close its lines while another still takes that for a death. */
static void part(const ProcessGroup *group)
{
    char word = 0;
    for (int turn = 0; turn < 2; turn++) {
        for (const Peer *peer = group->peers.all; peer < group->peers.all + group->peers.count; peer++) {
            if (group_is_root(group) == (turn == 0))
                wire_receive(peer->lines[LINE_MEETINGS], &word, 1, parting_s);
            else
                wire_send(peer->lines[LINE_MEETINGS], &word, 1);
        }
    }
}

void group_close(ProcessGroup *group, Error *error)
{
    if (!group)
        return;
    const bool met = group->watchdog != NULL;
    if (met && !group->failed)
        group_barrier(group);
    on_watch = NULL;
    watchdog_stop(group->watchdog);
    if (met && !group->failed)
        part(group);
    if (met && group->failed && leaves_reports_to_leader(group))
        *error->message = '\0';
    rendezvous_close(&group->peers);
    hooks->end_children(group->failed);
    if (!group->failed)
        open_mpi_finish();
    free(group);
}

const Placement *group_placement(const ProcessGroup *group)
{
    static const Placement alone = {.ranks = 1, .local_ranks = 1};
    return group ? &group->placement : &alone;
}

int group_size(const ProcessGroup *group)
{
    return group_placement(group)->ranks;
}

bool group_is_root(const ProcessGroup *group)
{
    return group_placement(group)->rank == 0;
}

void group_abandon(ProcessGroup *group, const Error *error)
{
    sleep(1); /* this is mostly a symptom, and the watchdog is about to hear the cause */
    group_fail(group, error);
    for (;;)
        pause();
}

static void insist(ProcessGroup *group, const Peer *peer, bool ok)
{
    if (ok)
        return;
    Error error;
    error_write(&error, ERROR_SYSTEM,
                "the connection to rank %d, on %s, has broken; check the network. The same command resumes from the "
                "newest checkpoint",
                peer->rank, peer->host);
    group_abandon(group, &error);
}

static void send_to_all(ProcessGroup *group, const void *bytes, int64_t size_bytes)
{
    for (const Peer *peer = group->peers.all; peer < group->peers.all + group->peers.count; peer++)
        insist(group, peer, wire_send(peer->lines[LINE_MEETINGS], bytes, size_bytes));
}

static void receive(ProcessGroup *group, const Peer *peer, void *bytes, int64_t size_bytes)
{
    insist(group, peer, wire_receive(peer->lines[LINE_MEETINGS], bytes, size_bytes, WIRE_FOREVER));
}

static bool begin_meeting(ProcessGroup *group)
{
    if (!group || !group->watchdog)
        return false;
    watchdog_note_meeting(group->watchdog);
    return true;
}

static void add(void *sums, const void *terms, int64_t count, Element element)
{
    for (int64_t i = 0; element == ELEMENT_FLOAT && i < count; i++)
        ((float *)sums)[i] += ((const float *)terms)[i];
    for (int64_t i = 0; element == ELEMENT_DOUBLE && i < count; i++)
        ((double *)sums)[i] += ((const double *)terms)[i];
    for (int64_t i = 0; element == ELEMENT_INT64 && i < count; i++)
        ((int64_t *)sums)[i] += ((const int64_t *)terms)[i];
}

void group_all_reduce(ProcessGroup *group, void *values, int64_t count, Element element)
{
    if (!begin_meeting(group))
        return;
    const int64_t each_bytes = element_bytes(element);
    if (!group_is_root(group)) {
        send_to_all(group, values, count * each_bytes);
        receive(group, group->peers.all, values, count * each_bytes);
        return;
    }
    void *terms = memory_allocate(min_i64(count, PIECE_ELEMENTS), each_bytes);
    for (const Peer *peer = group->peers.all; peer < group->peers.all + group->peers.count; peer++) {
        for (int64_t first = 0; first < count; first += PIECE_ELEMENTS) {
            const int64_t piece = min_i64(count - first, PIECE_ELEMENTS);
            receive(group, peer, terms, piece * each_bytes);
            add((char *)values + first * each_bytes, terms, piece, element);
        }
    }
    free(terms);
    send_to_all(group, values, count * each_bytes);
}

void group_barrier(ProcessGroup *group)
{
    group_all_reduce(group, &(int64_t){0}, 1, ELEMENT_INT64);
}

void group_broadcast(ProcessGroup *group, void *bytes, int64_t size_bytes)
{
    if (!begin_meeting(group))
        return;
    if (group_is_root(group))
        send_to_all(group, bytes, size_bytes);
    else
        receive(group, group->peers.all, bytes, size_bytes);
}

static const char *next_line(const char *text)
{
    text += strcspn(text, "\n");
    return text + (*text != '\0');
}

bool group_check_same(ProcessGroup *group, const char *facts, Error *error)
{
    if (!group || !group->watchdog)
        return true;
    int64_t size_bytes = (int64_t)strlen(facts);
    group_broadcast(group, &size_bytes, sizeof size_bytes);
    char *leaders = group_is_root(group) ? memory_format("%s", facts) : memory_allocate(size_bytes + 1, 1);
    group_broadcast(group, leaders, size_bytes);
    char differences[1024] = "";
    for (const char *own = facts, *other = leaders; *own || *other; own = next_line(own), other = next_line(other)) {
        const int own_bytes = (int)strcspn(own, "\n"), other_bytes = (int)strcspn(other, "\n");
        const size_t used = strlen(differences);
        if (own_bytes != other_bytes || memcmp(own, other, (size_t)own_bytes) != 0)
            snprintf(differences + used, sizeof differences - used, "%.*s here, but %.*s on rank 0; ", own_bytes, own,
                     other_bytes, other);
    }
    free(leaders);
    if (*differences)
        return error_set(error, ERROR_INPUT, "%sgive every rank the same settings and the same data", differences);
    group_barrier(group);
    return true;
}

void group_note_progress(ProcessGroup *group)
{
    if (group && group->watchdog)
        watchdog_note_progress(group->watchdog);
}

void group_be_patient(ProcessGroup *group, bool patient)
{
    if (group && group->watchdog)
        watchdog_be_patient(group->watchdog, patient);
}
