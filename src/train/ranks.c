/* ranks.c: the start and the end of a session on several ranks. */
#include "train/ranks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "config/keys.h"
#include "device/carrier.h"
#include "kernels/cuda/gpu.h"
#include "train/tuning.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

/* Paths may differ between machines, and what they lead to is compared instead. */
static bool may_differ(const Key *key)
{
    return key->spec.type == VALUE_PATH || key->offset == offsetof(Config, device) ||
           key->offset == offsetof(Config, threads);
}

static bool check_settings(Session *session, Error *error)
{
    char *facts = memory_format("device = %s\n", session->backend->is_gpu ? "gpu" : "cpu");
    for (const Key *key = config_keys; key->name; key++) {
        if (may_differ(key))
            continue;
        char *longer = memory_format("%s%s = %s\n", facts, key->name, key_format(key, &session->config).text);
        free(facts);
        facts = longer;
    }
    const bool ok = team_check_same(session->team, facts, error);
    free(facts);
    return ok;
}

static bool connect_devices(Session *session, Error *error)
{
    const Placement *placement = team_placement(session->team);
    if (!check_settings(session, error) ||
        !(session->collective = carrier_open(session->team, session->backend, error)))
        return false;
    int64_t machines = placement->local_rank == 0;
    team_sum(session->team, &machines, 1, ELEMENT_INT64);
    log_info("ranks: %d on %s, started by %s; gradients are summed over %s", placement->ranks,
             units_of(machines, "machine").text, placement_launcher_name(placement), session->collective->name);
    return true;
}

bool ranks_open(Session *session, bool only_plans, Error *error)
{
    if (!team_open(&session->team, &session->config, only_plans, error) || !session_open_device(session, error) ||
        !tuning_check_key(session, error))
        return false;
    const Placement *placement = team_placement(session->team);
    const int gpus = session->backend->is_gpu ? gpu_probe().device_count : 0, used = placement->local_ranks;
    if (used && gpus > used && (placement->ranks == 1 || placement->launcher != LAUNCHER_OWN))
        log_info("hint: this machine has %d GPUs, and the run leaves %d idle; %s", gpus, gpus - used,
                 placement->ranks == 1 ? "--gpus all uses them" : "start one rank for each");
    return !session->team || only_plans || connect_devices(session, error);
}

bool ranks_close(Session *session, bool ok, Error *error)
{
    if (!ok)
        team_fail(session->team, error);
    else
        team_meet(session->team);
    if (session->collective)
        session->collective->close(session->collective, !ok);
    session_close(session);
    team_close(session->team, error);
    return ok;
}

static uint64_t fingerprint(const Corpus *corpus)
{
    return corpus->dataset ? dataset_fingerprint(corpus->dataset) : 0;
}

bool ranks_open_data(Session *session, bool (*open)(void *context, Error *error), void *context, Error *error)
{
    const Placement *placement = team_placement(session->team);
    const int own_turn = placement->rank == 0 ? 0 : placement->local_rank == 0 ? 1 : 2;
    team_be_patient(session->team, true);
    for (int turn = 0; turn < 3; turn++) {
        if (turn == own_turn && !open(context, error))
            return false;
        team_meet(session->team);
    }
    team_be_patient(session->team, false);
    char *facts = memory_format("data = tokens %016" PRIx64 "\neval_data = tokens %016" PRIx64 "\nvocab_size = %d\n",
                                fingerprint(&session->training), fingerprint(&session->evaluation),
                                session->config.model.vocab_size);
    const bool ok = team_check_same(session->team, facts, error);
    free(facts);
    return ok;
}

bool ranks_load_state(Session *session, bool (*load)(void *context, Error *error), void *context, Error *error)
{
    Team *team = session->team;
    if (team_leads(team) && !load(context, error))
        return false;
    if (!team)
        return true;
    team_meet(team);
    engine_share(session->engine, session->collective);
    if (team_leads(team))
        return true;
    /* Until now a warning would have repeated rank 0's. */
    log_restrict(LOG_WARNINGS, team_placement(team)->rank);
    if (session->backend->has_faulty_kernel)
        log_warning("tensor-core attention failed its check on this GPU, which slows all ranks; run `pretrain doctor`");
    return true;
}

bool ranks_compare_weights(Session *session, Error *error)
{
    uint64_t own = 0;
    if (!session->team)
        return true;
    if (!parameters_fingerprint(engine_parameters(session->engine), &own, error))
        return false;
    uint64_t leaders = own;
    team_broadcast(session->team, &leaders, sizeof leaders);
    int64_t differing = own != leaders;
    team_sum(session->team, &differing, 1, ELEMENT_INT64);
    if (own != leaders)
        log_warning("its weights differ from rank 0's, which the checkpoints hold; the ranks have different kinds of "
                    "device, or this one is faulty");
    if (!differing)
        log_info("all %d ranks hold the same weights", team_size(session->team));
    return true;
}
