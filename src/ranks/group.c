/* group.c: every collective goes through rank 0, which receives from the others in order and sends back the result. */
#include "ranks/group.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ranks/gpus_key.h"
#include "ranks/open_mpi.h"
#include "ranks/socket.h"
#include "ranks/watchdog.h"
#include "util/clock.h"
#include "util/job.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

enum { CHUNK_ELEMENTS = 1 << 18 };
static const double shutdown_timeout_s = 10;

struct ProcessGroup {
    Placement placement;
    Peers peers;
    int listener;       /* rank 0's, while ranks are joining; otherwise -1 */
    Watchdog *watchdog; /* NULL until all ranks have connected */
    bool failed;
};

static const GroupHooks *hooks;
static Watchdog *_Atomic active_watchdog; /* for signal handlers */

void group_set_hooks(const GroupHooks *process_hooks)
{
    hooks = process_hooks;
}

/* A forked rank shares its parent's terminal, so it leaves errors to rank 0. */
static bool defers_errors_to_root(const ProcessGroup *group)
{
    return placement_is_child(&group->placement);
}

static void abort_process(void *context, const Error *error, bool root_reports)
{
    const ProcessGroup *group = context;
    hooks->end_children(true);
    hooks->exit_now(root_reports && defers_errors_to_root(group) ? &(Error){.kind = error->kind} : error);
}

typedef struct {
    double seconds;
    atomic_bool cancelled;
} Timeout;

/* MPI_Init has no timeout, and does not say which ranks it is waiting for. */
static bool exit_on_timeout(void *context, Error *error)
{
    const Timeout *timeout = context;
    for (const double began = clock_seconds(); !timeout->cancelled; usleep(10000)) {
        if (clock_seconds() - began < timeout->seconds)
            continue;
        error_write(error, ERROR_SYSTEM,
                    "not all ranks had joined MPI within %s; to learn which are missing, pass -x MASTER_ADDR=HOST to "
                    "mpirun with rank 0's machine, or raise rank_timeout",
                    units_time(timeout->seconds).text);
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
    Timeout timeout = {.seconds = timeout_s};
    Job timer = {0};
    job_start(&timer, exit_on_timeout, &timeout);
    const bool ok = open_mpi_start(error) && open_mpi_broadcast(placement->host, sizeof placement->host, error);
    timeout.cancelled = true;
    return job_finish(&timer, error) && ok;
}

static bool listen_as_root(ProcessGroup *group, Error *error)
{
    return group->placement.rank || (group->listener = rendezvous_listen(&group->placement, error)) >= 0;
}

static void stop_listening(ProcessGroup *group)
{
    socket_close(group->listener);
    group->listener = -1;
}

static bool connect_ranks(ProcessGroup *group, double timeout_s, Error *error)
{
    const Placement *placement = &group->placement;
    hooks->prepare(placement->rank ? 0 : CHANNEL_COUNT * placement->ranks);
    if (!rendezvous_connect(placement, group->listener, timeout_s, &group->peers, error))
        return false;
    group->watchdog = watchdog_start(&group->peers, placement->rank, timeout_s, abort_process, group, error);
    active_watchdog = group->watchdog;
    return group->watchdog != NULL;
}

/* A last barrier, after the watchdogs have stopped. A running one would report a closed socket as a dead rank. */
static void shutdown_barrier(const ProcessGroup *group)
{
    char byte = 0;
    for (int phase = 0; phase < 2; phase++) {
        for (const Peer *peer = group->peers.all; peer < group->peers.all + group->peers.count; peer++) {
            if (group_is_root(group) == (phase == 0))
                socket_receive(peer->sockets[CHANNEL_COLLECTIVES], &byte, 1, shutdown_timeout_s);
            else
                socket_send(peer->sockets[CHANNEL_COLLECTIVES], &byte, 1);
        }
    }
}

static void disconnect_ranks(ProcessGroup *group)
{
    const bool is_clean = group->watchdog && !group->failed;
    if (is_clean)
        group_barrier(group);
    active_watchdog = NULL;
    watchdog_stop(group->watchdog);
    group->watchdog = NULL;
    if (is_clean)
        shutdown_barrier(group);
    rendezvous_close(&group->peers);
}

static bool check_batch_size(const Config *config, int ranks, Error *error)
{
    return config->batch_size >= ranks ||
           error_set(error, ERROR_INPUT,
                     "batch_size = %d counts the rows of all ranks together, and leaves some of the %d without one; "
                     "raise it, or use fewer ranks",
                     config->batch_size, ranks);
}

static bool start_without_launcher(ProcessGroup *group, const Config *config, Error *error)
{
    if (!listen_as_root(group, error) || !hooks->start_children(&group->placement, error))
        return false;
    if (group->placement.rank)
        stop_listening(group);
    return connect_ranks(group, config->rank_timeout, error);
}

/* The launcher's processes connect first, and agree on whether their children become ranks. If so, each sends its
 * children their place, and all connect again. */
static bool start_as_parent(ProcessGroup *group, const Config *config, GpuRequest request, int children, Error *error)
{
    Placement *placement = &group->placement;
    if (!find_host(placement, config->rank_timeout, error) || !listen_as_root(group, error) ||
        !connect_ranks(group, config->rank_timeout, error))
        return false;
    int64_t totals[] = {request.ranks - 1, !placement_may_be_alone(placement)};
    group_all_reduce(group, totals, COUNT_OF(totals), ELEMENT_INT64);
    Placement expanded = *placement;
    if (totals[0] && !totals[1]) {
        GpuRequest *requests = memory_allocate(placement->ranks, sizeof *requests);
        requests[placement->rank] = request;
        group_all_reduce(group, requests, placement->ranks * GPU_REQUEST_FIELDS, ELEMENT_INT64);
        gpus_key_expand(&expanded, requests);
        free(requests);
    }
    if (!expanded.forks)
        return gpus_key_check_unused(config, placement, error);
    if (!gpus_key_check_request(request, error) || !check_batch_size(config, expanded.ranks, error))
        return false;
    disconnect_ranks(group);
    *placement = expanded;
    for (int child = 1; child < placement->local_ranks; child++)
        socket_send(children, placement, sizeof *placement);
    return connect_ranks(group, config->rank_timeout, error);
}

/* A child that is not needed finds the socket closed. */
static bool start_as_child(ProcessGroup *group, const Config *config, int local_rank, int parent, Error *error)
{
    Placement *placement = &group->placement;
    if (!socket_receive(parent, placement, sizeof *placement, SOCKET_NO_TIMEOUT))
        hooks->exit_now(&(Error){.kind = ERROR_NONE});
    placement->rank += local_rank;
    placement->local_rank = local_rank;
    return connect_ranks(group, config->rank_timeout, error);
}

/* The children are forked before it is known that they are needed. Finding that out starts threads, and under mpirun
 * also MPI, which may initialize CUDA. */
static bool start_under_launcher(ProcessGroup *group, const Config *config, Error *error)
{
    const GpuRequest request = gpus_key_request(config, &group->placement, hooks->count_gpus);
    Placement local = {.local_ranks = (int)request.ranks};
    int ends[2];
    if (!socket_pair(ends))
        return error_set(error, ERROR_SYSTEM, "cannot open a socket; raise the limit on open files (ulimit -n)");
    bool ok = hooks->start_children(&local, error);
    const bool is_child = local.local_rank > 0;
    socket_close(ends[!is_child]);
    ok = ok && (is_child ? start_as_child(group, config, local.local_rank, ends[is_child], error)
                         : start_as_parent(group, config, request, ends[is_child], error));
    socket_close(ends[is_child]);
    return ok;
}

/* A dry run asks no other machine, and takes each to be like this one. */
static bool assume_ranks(Placement *placement, const Config *config, Error *error)
{
    if (placement->forks)
        return true;
    const GpuRequest request = gpus_key_request(config, placement, hooks->count_gpus);
    const int each = (int)request.ranks;
    if (each == 1 || !placement_is_alone(placement))
        return gpus_key_check_unused(config, placement, error);
    placement_expand(placement, placement->rank * each, placement->ranks * each, each);
    return gpus_key_check_request(request, error) && check_batch_size(config, placement->ranks, error);
}

bool group_request_stop(void)
{
    Watchdog *watchdog = active_watchdog;
    if (watchdog)
        watchdog_request_stop(watchdog);
    return watchdog != NULL;
}

bool group_open(ProcessGroup **group, const Config *config, bool only_plans, Error *error)
{
    Placement placement;
    if (!placement_read(&placement, error))
        return false;
    assert(hooks || (placement.ranks == 1 && config->gpus == 1));
    if (placement.ranks == 1 && config->gpus != 1) {
        const int ranks = gpus_key_count(config, hooks->count_gpus);
        placement = (Placement){.launcher = LAUNCHER_OWN, .host = "127.0.0.1", .job = (uint64_t)getpid()};
        placement_expand(&placement, 0, ranks, ranks);
    }
    if (placement.ranks == 1)
        return true;
    /* Across machines the refusal waits until all have connected, since only some of them may have cause for it. */
    const bool waits = placement_is_alone(&placement) || placement_spans_machines(&placement);
    if ((!waits && !gpus_key_check_unused(config, &placement, error)) ||
        !check_batch_size(config, placement.ranks, error))
        return false;
    *group = memory_allocate(1, sizeof **group);
    **group = (ProcessGroup){.placement = placement, .listener = -1};
    const bool ok = only_plans        ? assume_ranks(&(*group)->placement, config, error)
                    : placement.forks ? start_without_launcher(*group, config, error)
                                      : start_under_launcher(*group, config, error);
    stop_listening(*group);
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
        watchdog_send_error(&group->peers, error);
}

void group_close(ProcessGroup *group, Error *error)
{
    if (!group)
        return;
    if (group->watchdog && group->failed && defers_errors_to_root(group))
        *error->message = '\0';
    disconnect_ranks(group);
    hooks->end_children(group->failed);
    if (!group->failed)
        open_mpi_finish();
    free(group);
}

const Placement *group_placement(const ProcessGroup *group)
{
    static const Placement single = {.ranks = 1, .local_ranks = 1};
    return group ? &group->placement : &single;
}

int group_size(const ProcessGroup *group)
{
    return group_placement(group)->ranks;
}

bool group_is_root(const ProcessGroup *group)
{
    return group_placement(group)->rank == 0;
}

void group_abort(ProcessGroup *group, const Error *error)
{
    sleep(1); /* usually another rank failed first, so give the watchdog time to report that instead */
    group_fail(group, error);
    for (;;)
        pause();
}

static void check_transfer(ProcessGroup *group, const Peer *peer, bool ok)
{
    if (ok)
        return;
    Error error;
    error_write(&error, ERROR_SYSTEM,
                "the connection to rank %d, on %s, has broken; check the network. The same command resumes from the "
                "newest checkpoint",
                peer->rank, peer->host);
    group_abort(group, &error);
}

static void send_to_all(ProcessGroup *group, const void *bytes, int64_t size_bytes)
{
    for (const Peer *peer = group->peers.all; peer < group->peers.all + group->peers.count; peer++)
        check_transfer(group, peer, socket_send(peer->sockets[CHANNEL_COLLECTIVES], bytes, size_bytes));
}

static void receive(ProcessGroup *group, const Peer *peer, void *bytes, int64_t size_bytes)
{
    check_transfer(group, peer,
                   socket_receive(peer->sockets[CHANNEL_COLLECTIVES], bytes, size_bytes, SOCKET_NO_TIMEOUT));
}

static bool begin_collective(ProcessGroup *group)
{
    if (!group || !group->watchdog)
        return false;
    watchdog_note_collective(group->watchdog);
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
    if (!begin_collective(group))
        return;
    const int64_t each_bytes = element_bytes(element);
    if (!group_is_root(group)) {
        send_to_all(group, values, count * each_bytes);
        receive(group, group->peers.all, values, count * each_bytes);
        return;
    }
    void *terms = memory_allocate(min_i64(count, CHUNK_ELEMENTS), each_bytes);
    for (const Peer *peer = group->peers.all; peer < group->peers.all + group->peers.count; peer++) {
        for (int64_t first = 0; first < count; first += CHUNK_ELEMENTS) {
            const int64_t chunk = min_i64(count - first, CHUNK_ELEMENTS);
            receive(group, peer, terms, chunk * each_bytes);
            add((char *)values + first * each_bytes, terms, chunk, element);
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
    if (!begin_collective(group))
        return;
    if (group_is_root(group))
        send_to_all(group, bytes, size_bytes);
    else
        receive(group, group->peers.all, bytes, size_bytes);
}

bool group_check_all(ProcessGroup *group, bool ok, Error *error)
{
    if (!begin_collective(group))
        return ok;
    if (!group_is_root(group)) {
        send_to_all(group, &ok, sizeof ok);
        if (!ok)
            send_to_all(group, error, sizeof *error);
        receive(group, group->peers.all, &ok, sizeof ok);
        return true;
    }
    for (const Peer *peer = group->peers.all; ok && peer < group->peers.all + group->peers.count; peer++) {
        receive(group, peer, &ok, sizeof ok);
        if (ok)
            continue;
        receive(group, peer, error, sizeof *error);
        error->message[sizeof error->message - 1] = '\0';
        error_prefix(error, "rank %d, on %s", peer->rank, peer->host);
    }
    if (ok)
        send_to_all(group, &ok, sizeof ok);
    return ok;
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
    char *root_facts = group_is_root(group) ? memory_format("%s", facts) : memory_allocate(size_bytes + 1, 1);
    group_broadcast(group, root_facts, size_bytes);
    char differences[1024] = "";
    for (const char *own = facts, *other = root_facts; *own || *other; own = next_line(own), other = next_line(other)) {
        const int own_bytes = (int)strcspn(own, "\n"), other_bytes = (int)strcspn(other, "\n");
        const size_t used = strlen(differences);
        if (own_bytes != other_bytes || memcmp(own, other, (size_t)own_bytes) != 0)
            snprintf(differences + used, sizeof differences - used, "%.*s here, but %.*s on rank 0; ", own_bytes, own,
                     other_bytes, other);
    }
    free(root_facts);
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

void group_pause_stall_check(ProcessGroup *group, bool paused)
{
    if (group && group->watchdog)
        watchdog_pause_stall_check(group->watchdog, paused);
}
