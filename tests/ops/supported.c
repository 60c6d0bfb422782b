/* supported.c: a case's operation is known only by running the case. So it runs in a forked child, without the card,
 * until it calls an operation. */
#include "tests/ops/supported.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/cuda/gpu.h"

enum { NOT_SUPPORTED = 77 };

static void answer(Backend *backend, Family family, const void *op)
{
    _exit(gpu_uses_variant(backend, family, op) ? 0 : NOT_SUPPORTED);
}

static void norm(Backend *backend, const NormOp *op)
{
    answer(backend, FAMILY_NORM, op);
}

static void attention(Backend *backend, const AttentionOp *op)
{
    answer(backend, FAMILY_ATTENTION, op);
}

static void linear_activation(Backend *backend, const LinearActivationOp *op)
{
    answer(backend, FAMILY_LINEAR_ACTIVATION, op);
}

static void *allocate(Backend *backend, int64_t size_bytes, Error *error)
{
    (void)backend, (void)error;
    return malloc((size_t)size_bytes);
}

static void upload(Backend *backend, void *to, const void *from, int64_t size_bytes)
{
    (void)backend, (void)to, (void)from, (void)size_bytes;
}

static bool wait_for_nothing(Backend *backend, Error *error)
{
    (void)backend, (void)error;
    return true;
}

/* A case that calls anything else first crashes the child on a null pointer. It counts as supported, so that no case is
 * skipped by mistake. */
bool case_is_supported(const Target *target, const Case *each)
{
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        target->backend->ops = (Ops){.norm = norm, .attention = attention, .linear_activation = linear_activation};
        target->backend->runtime = (Runtime){.allocate = allocate, .upload = upload, .wait = wait_for_nothing};
        each->check(target, each->shape);
        _exit(NOT_SUPPORTED);
    }
    int status = 0;
    return child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status) ||
           WEXITSTATUS(status) != NOT_SUPPORTED;
}
