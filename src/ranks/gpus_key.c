/* gpus_key.c: decisions only. group.c forks and connects. */
#include "ranks/gpus_key.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "util/units.h"

static int usable_gpus(const Config *config, int (*count_gpus)(void))
{
    return config->device == DEVICE_CPU ? 0 : (int)max_i64(count_gpus() - config->device, 0);
}

int gpus_key_count(const Config *config, int (*count_gpus)(void))
{
    return config->gpus == CONFIG_ALL ? (int)max_i64(usable_gpus(config, count_gpus), 1) : config->gpus;
}

GpuRequest gpus_key_request(const Config *config, const Placement *placement, int (*count_gpus)(void))
{
    GpuRequest request = {.ranks = 1, .device = config->device};
    const bool takes_all = config->gpus == CONFIG_ALL;
    if (config->gpus == 1 || !(takes_all ? placement_may_be_alone(placement) : placement_is_alone(placement)))
        return request;
    request.gpus = usable_gpus(config, count_gpus);
    request.ranks = takes_all ? max_i64(request.gpus, 1) : config->gpus;
    char host[PLACEMENT_HOST_BYTES] = "";
    if (takes_all && !placement->local_ranks && gethostname(host, sizeof host - 1) == 0)
        request.host = (int64_t)XXH64(host, strlen(host), 0);
    return request;
}

/* Processes that were started by hand on one machine, each with its own `device` in place of a local rank. */
static bool have_a_gpu_each(const GpuRequest *requests, int count)
{
    for (const GpuRequest *one = requests; one < requests + count; one++)
        for (const GpuRequest *other = requests; one->host && other < one; other++)
            if (one->host == other->host && one->device != other->device)
                return true;
    return false;
}

void gpus_key_expand(Placement *placement, const GpuRequest *requests)
{
    int first = 0, total = 0;
    for (int process = 0; process < placement->ranks; process++) {
        first += process < placement->rank ? (int)requests[process].ranks : 0;
        total += (int)requests[process].ranks;
    }
    if (!have_a_gpu_each(requests, placement->ranks))
        placement_expand(placement, first, total, (int)requests[placement->rank].ranks);
}

/* Where there is no GPU at all, opening the device gives the cause. */
bool gpus_key_check_request(GpuRequest request, Error *error)
{
    return !request.gpus || request.ranks <= request.gpus ||
           error_set(error, ERROR_INPUT,
                     "gpus = %d, but CUDA sees %s on this machine from GPU %d on; `--gpus all` takes what each machine "
                     "has",
                     (int)request.ranks, units_of(request.gpus, "GPU").text, (int)request.device);
}

bool gpus_key_check_unused(const Config *config, const Placement *placement, Error *error)
{
    const bool is_unsure = placement_may_be_alone(placement) && !placement_is_alone(placement);
    return config->gpus == 1 || config->gpus == CONFIG_ALL || config->gpus == placement->local_ranks ||
           error_set(error, ERROR_INPUT,
                     "gpus = %d starts ranks on each machine, but %s has started %d already; leave gpus out, and have "
                     "it start one process for each GPU, or else have it start one for each machine%s",
                     config->gpus, placement_launcher_name(placement), placement->ranks,
                     is_unsure && placement->launcher == LAUNCHER_TORCHRUN ? " and set LOCAL_WORLD_SIZE=1" : "");
}
