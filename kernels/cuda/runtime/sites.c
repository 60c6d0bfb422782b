/* sites.c: naming a pass's sites, listing them, and looking up their choices. */
#include "kernels/cuda/runtime/sites.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/variants.h"

_Static_assert(sizeof(Call) <= SITE_CALL_BYTES, "a site holds its call");

static const char *when(bool condition, const char *words)
{
    return condition ? words : "";
}

static const char *type_name(cudaDataType_t type)
{
    return type == CUDA_R_32F       ? "fp32"
           : type == CUDA_R_16BF    ? "bf16"
           : type == CUDA_R_16F     ? "fp16"
           : type == CUDA_R_8F_E4M3 ? "e4m3"
                                    : "e5m2";
}

static void name_matmul(const Matmul *matmul, char *name)
{
    char batch[32] = "", alignments[48] = "";
    const unsigned a = gpu_alignment(matmul->a), b = gpu_alignment(matmul->b), d = gpu_alignment(matmul->d);
    if (matmul->batch > 1)
        snprintf(batch, sizeof batch, ", batch of %d", matmul->batch);
    if ((a | b | d) != GPU_FULL_ALIGNMENT)
        snprintf(alignments, sizeof alignments, ", aligned to %u %u %u", a, b, d);
    snprintf(name, SITE_NAME_BYTES, "product %lld x %lld x %lld %c%c, %s to %s%s%s%s%s%s%s", (long long)matmul->m,
             (long long)matmul->n, (long long)matmul->k, matmul->op_a == CUBLAS_OP_T ? 'T' : 'N',
             matmul->op_b == CUBLAS_OP_T ? 'T' : 'N', type_name(matmul->b_type), type_name(matmul->d_type),
             when(matmul->bias, ", bias"), when(matmul->accumulates, ", adding"),
             when(matmul->fp16_sums, ", fp16 sums"), when(matmul->lda || matmul->ldb || matmul->ldd, ", strided"),
             batch, alignments);
}

static void name_attention(const AttentionOp *op, char *name)
{
    char window[32] = "";
    if (op->window_radius)
        snprintf(window, sizeof window, ", window of %d", 2 * op->window_radius);
    snprintf(name, SITE_NAME_BYTES, "attention %d x %d over %d%s%s%s%s%s", op->heads, op->head_size, op->seq_len,
             window, when(op->rotary, ", rotary"), when(op->dropout.threshold, ", dropout"),
             when(op->wanted, ", at the slots"), when(op->y_fp8.values, ", fp8"));
}

static void name_norm(const NormOp *op, char *name)
{
    snprintf(name, SITE_NAME_BYTES, "norm %d%s%s%s%s", op->width, when(op->residual, ", residual"),
             when(op->dropout.threshold, ", dropout"), when(op->row_tokens, ", at the slots"),
             when(op->y_fp8.values, ", fp8"));
}

static void name_linear_activation(const LinearActivationOp *op, char *name)
{
    snprintf(name, SITE_NAME_BYTES, "linear + activation %d to %d%s", op->linear.inputs, op->linear.outputs,
             when(op->linear.fp8.x.values, ", fp8"));
}

static void name_site(Family family, const void *op, char *name)
{
    if (family == FAMILY_MATMUL)
        name_matmul(op, name);
    else if (family == FAMILY_ATTENTION)
        name_attention(op, name);
    else if (family == FAMILY_NORM)
        name_norm(op, name);
    else
        name_linear_activation(op, name);
}

static int64_t size_of(Family family, const Call *call)
{
    const Matmul *matmul = &call->matmul;
    return family == FAMILY_MATMUL      ? matmul->m * matmul->n * matmul->k * max_i64(matmul->batch, 1)
           : family == FAMILY_ATTENTION ? call->attention.op.rows
           : family == FAMILY_NORM      ? call->norm.op.rows
                                        : call->linear_activation.op.linear.rows;
}

/* A matmul gets only the baseline here. The trials ask cuBLASLt for its other algorithms. */
static void list_candidates(const Gpu *gpu, Site *site, const Call *call)
{
    site->candidates[site->count++].kernel = (Kernel){.name = "baseline"};
    for (const Variant *variant = gpu_variants; variant->name && site->count < MAX_CANDIDATES; variant++)
        if (!gpu->backend.has_faulty_kernel && variant_supports(variant, &gpu->queue, site->family, call))
            snprintf(site->candidates[site->count++].kernel.name, sizeof(Kernel){0}.name, "%s", variant->name);
}

void site_record(Gpu *gpu, Family family, const Call *call)
{
    if (!gpu->dry_run_sites)
        return;
    Site site = {.family = family, .size = size_of(family, call)};
    name_site(family, call, site.name);
    memcpy(site.call, call, sizeof *call);
    list_candidates(gpu, &site, call);
    if (family != FAMILY_MATMUL && site.count == 1)
        return;
    int place = 0;
    while (place < gpu->dry_run_count && strcmp(gpu->dry_run_sites[place].name, site.name) != 0)
        place++;
    if (place == gpu->dry_run_count && place < MAX_SITES)
        gpu->dry_run_sites[gpu->dry_run_count++] = site;
    else if (place < gpu->dry_run_count && site.size > gpu->dry_run_sites[place].size)
        gpu->dry_run_sites[place] = site;
}

/* A failed queue launches nothing, so a dry run marks the queue as failed until it ends. */
void gpu_begin_dry_run(Backend *backend, Site sites[MAX_SITES])
{
    Gpu *gpu = (Gpu *)backend;
    gpu->dry_run_count = 0;
    gpu->dry_run_sites = gpu->queue.status == cudaSuccess ? sites : NULL;
    queue_check(&gpu->queue, cudaErrorNotReady, "a dry run");
}

/* Matmuls come first, largest first, because a fused variant must beat the tuned matmuls. */
static int in_trial_order(const void *a, const void *b)
{
    const Site *first = a, *second = b;
    if (first->family != second->family)
        return (int)second->family - (int)first->family;
    return first->size != second->size ? (first->size < second->size ? 1 : -1) : strcmp(first->name, second->name);
}

int gpu_end_dry_run(Backend *backend)
{
    Gpu *gpu = (Gpu *)backend;
    if (gpu->dry_run_sites) {
        qsort(gpu->dry_run_sites, (size_t)gpu->dry_run_count, sizeof *gpu->dry_run_sites, in_trial_order);
        gpu->queue.status = cudaSuccess;
    }
    gpu->dry_run_sites = NULL;
    return gpu->dry_run_count;
}

void gpu_set_plan(Backend *backend, const Choice *choices, int count)
{
    Gpu *gpu = (Gpu *)backend;
    gpu->choice_count = (int)min_i64(count, MAX_SITES);
    for (int i = 0; i < gpu->choice_count; i++)
        gpu->choices[i] = choices[i];
}

const Kernel *site_choice(const Gpu *gpu, Family family, const void *op)
{
    if (!gpu->choice_count || !gpu->backend.in_training_pass)
        return NULL;
    char name[SITE_NAME_BYTES];
    name_site(family, op, name);
    for (int i = 0; i < gpu->choice_count; i++)
        if (strcmp(gpu->choices[i].site, name) == 0)
            return &gpu->choices[i].kernel;
    return NULL;
}
