/* team.c: every meeting goes through the leader, which hears the ranks in order and then answers all. */
#include "device/team.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/offspring.h"
#include "device/open_mpi.h"
#include "device/watchdog.h"
#include "device/wire.h"
#include "util/clock.h"
#include "util/job.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

enum { PIECE_ELEMENTS = 1 << 18 };
static const double parting_s = 10;

struct Team {
    Placement placement;
    Offspring offspring;
    Peers peers;
    Watchdog *watchdog; /* NULL until all have met */
    bool failed;
};

static void (*leave_process)(const Error *error);
static Watchdog *_Atomic on_watch; /* for signal handlers */

void team_on_loss(void (*leave)(const Error *error))
{
    leave_process = leave;
}

/* The ranks of `gpus` share a terminal, where one message is enough. */
static bool leaves_reports_to_leader(const Team *team)
{
    return team->placement.launcher == LAUNCHER_OWN && team->placement.rank > 0;
}

static void raise_alarm(void *context, const Error *error, bool leader_knows)
{
    Team *team = context;
    offspring_end(&team->offspring, true);
    leave_process(leader_knows && leaves_reports_to_leader(team) ? &(Error){.kind = error->kind} : error);
}

static bool apply_gpus_key(Placement *placement, Config *config, Error *error)
{
    if (config->gpus == 1)
        return true;
    if (config->device == DEVICE_AUTO)
        config->device = 0;
    if (placement->ranks > 1)
        return config->gpus == CONFIG_ALL || config->gpus == placement->local_ranks ||
               error_set(error, ERROR_INPUT,
                         "gpus = %d starts ranks on one machine, but %s has started %d already; leave gpus out, and "
                         "have it start one process for each GPU",
                         config->gpus, placement_launcher_name(placement), placement->ranks);
    if (config->gpus == CONFIG_ALL)
        config->gpus = config->device == DEVICE_CPU ? 1 : (int)max_i64(offspring_count_gpus() - config->device, 1);
    *placement = (Placement){.launcher = LAUNCHER_OWN,
                             .ranks = config->gpus,
                             .local_ranks = config->gpus,
                             .host = "127.0.0.1",
                             .job = (uint64_t)getpid()};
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
        leave_process(error);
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

static bool gather(Team *team, double timeout_s, Error *error)
{
    Placement *placement = &team->placement;
    /* NCCL's sums on an NVSwitch differ in their last bits from call to call. */
    setenv("NCCL_NVLS_ENABLE", "0", false);
    if (!find_host(placement, timeout_s, error))
        return false;
    int listener = placement->rank ? -1 : rendezvous_listen(placement, error);
    if (!placement->rank && listener < 0)
        return false;
    const bool started = placement->launcher != LAUNCHER_OWN || offspring_start(&team->offspring, placement, error);
    if (!started || placement->rank) {
        wire_close(listener);
        listener = -1;
    }
    if (!started || !rendezvous_gather(placement, listener, timeout_s, &team->peers, error))
        return false;
    team->watchdog = watchdog_start(&team->peers, placement->rank, timeout_s, raise_alarm, team, error);
    on_watch = team->watchdog;
    return team->watchdog != NULL;
}

bool team_dismiss(void)
{
    Watchdog *watchdog = on_watch;
    if (watchdog)
        watchdog_dismiss(watchdog);
    return watchdog != NULL;
}

bool team_open(Team **team, Config *config, bool only_plans, Error *error)
{
    Placement placement;
    if (!placement_read(&placement, error) || !apply_gpus_key(&placement, config, error))
        return false;
    if (placement.ranks == 1)
        return true;
    if (config->batch_size < placement.ranks)
        return error_set(
            error, ERROR_INPUT,
            "batch_size = %d counts the rows of all ranks together, and leaves some of the %d without one; "
            "raise it, or use fewer ranks",
            config->batch_size, placement.ranks);
    *team = memory_allocate(1, sizeof **team);
    (*team)->placement = placement;
    const bool ok = only_plans || gather(*team, config->rank_timeout, error);
    config->rank = (*team)->placement.rank;
    config->ranks = placement.ranks;
    if (config->rank)
        log_restrict(LOG_NOTHING, config->rank);
    return ok;
}

void team_fail(Team *team, const Error *error)
{
    if (!team)
        return;
    team->failed = true;
    if (team->watchdog)
        watchdog_fail(team->watchdog, error);
    else
        watchdog_tell(&team->peers, error);
}

/* No rank may close its lines while another still takes that for a death. */
static void part(const Team *team)
{
    char word = 0;
    for (int turn = 0; turn < 2; turn++) {
        for (const Peer *peer = team->peers.all; peer < team->peers.all + team->peers.count; peer++) {
            if (team_leads(team) == (turn == 0))
                wire_receive(peer->lines[LINE_MEETINGS], &word, 1, parting_s);
            else
                wire_send(peer->lines[LINE_MEETINGS], &word, 1);
        }
    }
}

void team_close(Team *team, Error *error)
{
    if (!team)
        return;
    const bool met = team->watchdog != NULL;
    if (met && !team->failed)
        team_meet(team);
    on_watch = NULL;
    watchdog_stop(team->watchdog);
    if (met && !team->failed)
        part(team);
    if (met && team->failed && leaves_reports_to_leader(team))
        *error->message = '\0';
    rendezvous_close(&team->peers);
    offspring_end(&team->offspring, team->failed);
    if (!team->failed)
        open_mpi_finish();
    free(team);
}

const Placement *team_placement(const Team *team)
{
    static const Placement alone = {.ranks = 1, .local_ranks = 1};
    return team ? &team->placement : &alone;
}

int team_size(const Team *team)
{
    return team_placement(team)->ranks;
}

bool team_leads(const Team *team)
{
    return team_placement(team)->rank == 0;
}

void team_abandon(Team *team, const Error *error)
{
    sleep(1); /* this is mostly a symptom, and the watchdog is about to hear the cause */
    team_fail(team, error);
    for (;;)
        pause();
}

static void insist(Team *team, const Peer *peer, bool ok)
{
    if (ok)
        return;
    Error error;
    error_write(&error, ERROR_SYSTEM,
                "the connection to rank %d, on %s, has broken; check the network. The same command resumes from the "
                "newest checkpoint",
                peer->rank, peer->host);
    team_abandon(team, &error);
}

static void send_to_all(Team *team, const void *bytes, int64_t size_bytes)
{
    for (const Peer *peer = team->peers.all; peer < team->peers.all + team->peers.count; peer++)
        insist(team, peer, wire_send(peer->lines[LINE_MEETINGS], bytes, size_bytes));
}

static void receive(Team *team, const Peer *peer, void *bytes, int64_t size_bytes)
{
    insist(team, peer, wire_receive(peer->lines[LINE_MEETINGS], bytes, size_bytes, WIRE_FOREVER));
}

static bool begin_meeting(Team *team)
{
    if (!team || !team->watchdog)
        return false;
    watchdog_note_meeting(team->watchdog);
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

void team_sum(Team *team, void *values, int64_t count, Element element)
{
    if (!begin_meeting(team))
        return;
    const int64_t each_bytes = element_bytes(element);
    if (!team_leads(team)) {
        send_to_all(team, values, count * each_bytes);
        receive(team, team->peers.all, values, count * each_bytes);
        return;
    }
    void *terms = memory_allocate(min_i64(count, PIECE_ELEMENTS), each_bytes);
    for (const Peer *peer = team->peers.all; peer < team->peers.all + team->peers.count; peer++) {
        for (int64_t first = 0; first < count; first += PIECE_ELEMENTS) {
            const int64_t piece = min_i64(count - first, PIECE_ELEMENTS);
            receive(team, peer, terms, piece * each_bytes);
            add((char *)values + first * each_bytes, terms, piece, element);
        }
    }
    free(terms);
    send_to_all(team, values, count * each_bytes);
}

void team_meet(Team *team)
{
    team_sum(team, &(int64_t){0}, 1, ELEMENT_INT64);
}

void team_broadcast(Team *team, void *bytes, int64_t size_bytes)
{
    if (!begin_meeting(team))
        return;
    if (team_leads(team))
        send_to_all(team, bytes, size_bytes);
    else
        receive(team, team->peers.all, bytes, size_bytes);
}

static const char *next_line(const char *text)
{
    text += strcspn(text, "\n");
    return text + (*text != '\0');
}

bool team_check_same(Team *team, const char *facts, Error *error)
{
    if (!team || !team->watchdog)
        return true;
    int64_t size_bytes = (int64_t)strlen(facts);
    team_broadcast(team, &size_bytes, sizeof size_bytes);
    char *leaders = team_leads(team) ? memory_format("%s", facts) : memory_allocate(size_bytes + 1, 1);
    team_broadcast(team, leaders, size_bytes);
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
    team_meet(team);
    return true;
}

void team_note_progress(Team *team)
{
    if (team && team->watchdog)
        watchdog_note_progress(team->watchdog);
}

void team_be_patient(Team *team, bool patient)
{
    if (team && team->watchdog)
        watchdog_be_patient(team->watchdog, patient);
}
