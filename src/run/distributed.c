/* distributed.c: the start and the end of a session on several ranks. */
#include "run/distributed.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/keys.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cuda/gpu.h"
#include "ranks/collectives.h"
#include "run/tuning.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/pool.h"
#include "util/units.h"

/* Machines differ in their devices. They may in their paths, whose contents are compared instead. */
static bool may_differ(const Key *key)
{
    return key->spec.type == VALUE_PATH || key->offset == offsetof(Config, device) ||
           key->offset == offsetof(Config, gpus) || key->offset == offsetof(Config, threads);
}

static bool check_settings(Session *session, Error *error)
{
    char *facts = memory_format("device = %s\n", session->backend->is_gpu ? "gpu" : "cpu");
    for (const Key *key = config_keys; key->name; key++) {
        if (may_differ(key))
            continue;
        memory_append(&facts, "%s = %s\n", key->name, key_format(key, session->config).text);
    }
    const bool ok = group_check_same(session->group, facts, error);
    free(facts);
    return ok;
}

static bool connect_devices(Session *session, Error *error)
{
    const Placement *placement = group_placement(session->group);
    if (!check_settings(session, error) ||
        !(session->collective = collectives_open(session->group, session->backend, error)))
        return false;
    int64_t machines = placement->local_rank == 0;
    group_all_reduce(session->group, &machines, 1, ELEMENT_INT64);
    log_info("ranks: %d on %s, started by %s; gradients are summed over %s", placement->ranks,
             units_of(machines, "machine").text, placement_launcher_name(placement), session->collective->name);
    return true;
}

static void mention_idle_gpus(const Session *session)
{
    const Placement *placement = group_placement(session->group);
    const Config *config = session->config;
    const int gpus = session->backend->is_gpu ? gpu_probe().device_count : 0;
    const int used = placement_is_alone(placement) ? 1 : placement->local_ranks;
    const bool counts = used && !placement->local_rank && !(placement->forks && config->gpus != 1);
    const int idle = counts ? (int)max_i64(gpus - used, 0) : 0;
    /* Ranks that are started by hand may share a machine unannounced, each with its own `device`. */
    int64_t totals[] = {idle, !placement->local_ranks && (config->device > 0 || placement->local_rank)};
    group_all_reduce(session->group, totals, COUNT_OF(totals), ELEMENT_INT64);
    if (!totals[0] || totals[1])
        return;
    const char *fix =
        placement->ranks == 1 || (used == 1 && config->gpus == 1) ? "--gpus all uses them" : "start one rank for each";
    if (idle)
        log_info("hint: this machine has %d GPUs, and the run leaves %d idle; %s", gpus, idle, fix);
    else
        log_info("hint: the run leaves %s idle on other machines; %s", units_of(totals[0], "GPU").text, fix);
}

/* Forked ranks inherit the cores that the launcher meant for one process. */
static void mention_launcher(const Placement *placement)
{
    const int cores = pool_available_threads(), shell_tasks = placement_shell_tasks();
    if (placement->forks && cores < placement->local_ranks && cores < sysconf(_SC_NPROCESSORS_ONLN))
        log_info("hint: this machine's %d ranks share %s; give them more, with srun's --cpus-per-task or mpirun's "
                 "--bind-to none",
                 placement->local_ranks, units_of(cores, "CPU core").text);
    if (shell_tasks > 1 && placement->launcher <= LAUNCHER_OWN)
        log_info("hint: this is the shell of `srun --pty`, so the run does not use the job's %d tasks; `srun --overlap "
                 "pretrain ...` does",
                 shell_tasks);
}

bool distributed_open(Session *session, bool only_plans, Error *error)
{
    if (!group_open(&session->group, session->config, only_plans, error))
        return false;
    const Placement *placement = group_placement(session->group);
    plan_take_ranks(session->plan, placement);
    if (!session_open_device(session, error) || !tuning_check_key(session, error))
        return false;
    if (!session->backend->is_gpu && placement->local_ranks > 1)
        cpu_share_memory(session->backend, placement->local_ranks);
    mention_idle_gpus(session);
    mention_launcher(placement);
    return !session->group || only_plans || connect_devices(session, error);
}

bool distributed_close(Session *session, bool ok, Error *error)
{
    if (!ok)
        group_fail(session->group, error);
    else
        group_barrier(session->group);
    if (session->collective)
        session->collective->close(session->collective, !ok);
    session_close(session);
    group_close(session->group, error);
    return ok;
}

bool distributed_open_data(Session *session, bool (*open)(void *context, Error *error), void *context, Error *error)
{
    const Placement *placement = group_placement(session->group);
    const int own_turn = placement->rank == 0 ? 0 : placement->local_rank == 0 ? 1 : 2;
    group_pause_stall_check(session->group, true);
    for (int turn = 0; turn < 3; turn++) {
        if (turn == own_turn && !open(context, error))
            return false;
        group_barrier(session->group);
    }
    group_pause_stall_check(session->group, false);
    char *facts = memory_format("data = tokens %016" PRIx64 "\neval_data = tokens %016" PRIx64 "\nvocab_size = %d\n",
                                corpus_fingerprint(&session->training), corpus_fingerprint(&session->evaluation),
                                session->config->model.vocab_size);
    const bool ok = group_check_same(session->group, facts, error);
    free(facts);
    return ok;
}

bool distributed_load_state(Session *session, bool (*load)(void *context, Error *error), void *context, Error *error)
{
    ProcessGroup *group = session->group;
    if (group_is_root(group) && !load(context, error))
        return false;
    if (!group)
        return true;
    group_barrier(group);
    engine_distribute(session->engine, session->collective);
    if (group_is_root(group))
        return true;
    /* Until now a warning would have repeated rank 0's. */
    log_restrict(LOG_WARNINGS, group_placement(group)->rank);
    if (session->backend->has_faulty_kernel)
        log_warning("tensor-core attention failed its check on this GPU, which slows all ranks; run `pretrain doctor`");
    return true;
}

bool distributed_compare_weights(Session *session, Error *error)
{
    uint64_t own = 0;
    if (!session->group)
        return true;
    if (!parameters_fingerprint(engine_parameters(session->engine), &own, error))
        return false;
    uint64_t root_hash = own;
    group_broadcast(session->group, &root_hash, sizeof root_hash);
    int64_t differing = own != root_hash;
    group_all_reduce(session->group, &differing, 1, ELEMENT_INT64);
    if (own != root_hash)
        log_warning("its weights differ from rank 0's, which the checkpoints hold; the ranks have different kinds of "
                    "device, or this one is faulty");
    if (!differing)
        log_info("all %d ranks hold the same weights", group_size(session->group));
    return true;
}
