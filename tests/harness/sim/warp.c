/* warp.c: the instructions that a warp performs together, with the fragment layouts of the PTX ISA.
 *
 * Every layout is built of 8 x 8 matrices, of which lane l holds row l / 4, columns 2 * (l % 4) and the next. */
#include "tests/harness/sim/sim.h"
#include "util/half.h"

static void do_nothing(void *const operands[SIM_WARP_LANES])
{
    (void)operands;
}

void sim_sync_warp(void)
{
    sim_warp_collective(do_nothing, NULL);
}

typedef struct {
    uint64_t given, taken;
    int source_lane;
} Exchange;

static void shuffle(void *const operands[SIM_WARP_LANES])
{
    for (int lane = 0; lane < SIM_WARP_LANES; lane++) {
        Exchange *own = operands[lane];
        own->taken = ((const Exchange *)operands[own->source_lane])->given;
    }
}

uint64_t sim_shuffle(uint64_t value, int source_lane)
{
    Exchange exchange = {.given = value, .source_lane = source_lane & (SIM_WARP_LANES - 1)};
    sim_warp_collective(shuffle, &exchange);
    return exchange.taken;
}

static void vote(void *const operands[SIM_WARP_LANES])
{
    bool any = false;
    for (int lane = 0; lane < SIM_WARP_LANES; lane++)
        any |= *(const bool *)operands[lane];
    for (int lane = 0; lane < SIM_WARP_LANES; lane++)
        *(bool *)operands[lane] = any;
}

bool sim_any(bool condition)
{
    sim_warp_collective(vote, &condition);
    return condition;
}

typedef struct {
    uint32_t *fragments;
    bool transposed;
    const uint16_t *row;
} MatrixLoad;

/* Lanes 8m to 8m + 7 give the rows of matrix m. */
static void load_matrices(void *const operands[SIM_WARP_LANES])
{
    const uint16_t *rows[4][8];
    for (int lane = 0; lane < SIM_WARP_LANES; lane++)
        rows[lane / 8][lane % 8] = ((const MatrixLoad *)operands[lane])->row;
    for (int lane = 0; lane < SIM_WARP_LANES; lane++) {
        const MatrixLoad *own = operands[lane];
        const int row = lane / 4, column = 2 * (lane % 4);
        for (int m = 0; m < 4; m++) {
            const uint32_t low = own->transposed ? rows[m][column][row] : rows[m][row][column];
            const uint32_t high = own->transposed ? rows[m][column + 1][row] : rows[m][row][column + 1];
            own->fragments[m] = high << 16 | low;
        }
    }
}

void sim_load_matrices(uint32_t fragments[4], bool transposed, const void *row)
{
    sim_require_shared(row, 16);
    sim_warp_collective(load_matrices, &(MatrixLoad){fragments, transposed, row});
}

typedef struct {
    float *sums;
    const uint32_t *a, *b;
    bool bf16;
} Matmul;

static inline float widen(uint32_t pair, int half, bool bf16)
{
    const uint16_t bits = (uint16_t)(pair >> 16 * half);
    return bf16 ? bf16_to_float(bits) : fp16_to_float(bits);
}

/* A's registers go down its two 8-row halves and then along its depth. B's hold its transpose, along its depth. */
static void multiply(void *const operands[SIM_WARP_LANES])
{
    float a[16][16], b[16][8], sums[16][8];
    for (int lane = 0; lane < SIM_WARP_LANES; lane++) {
        const Matmul *own = operands[lane];
        const int row = lane / 4, column = 2 * (lane % 4);
        for (int half = 0; half < 2; half++) {
            for (int i = 0; i < 4; i++)
                a[row + 8 * (i % 2)][column + half + 8 * (i / 2)] = widen(own->a[i], half, own->bf16);
            for (int i = 0; i < 2; i++)
                b[column + half + 8 * i][row] = widen(own->b[i], half, own->bf16);
        }
        for (int i = 0; i < 4; i++)
            sums[row + 8 * (i / 2)][column + i % 2] = own->sums[i];
    }
    /* A faulty unit leaves one term out. */
    for (int k = sim_settings.faulty_mma; k < 16; k++)
        for (int row = 0; row < 16; row++)
            for (int column = 0; column < 8; column++)
                sums[row][column] += a[row][k] * b[k][column];
    for (int lane = 0; lane < SIM_WARP_LANES; lane++)
        for (int i = 0; i < 4; i++)
            ((Matmul *)operands[lane])->sums[i] = sums[lane / 4 + 8 * (i / 2)][2 * (lane % 4) + i % 2];
    sim_counts.mmas++;
}

void sim_mma(float sums[4], const uint32_t a[4], const uint32_t b[2], bool bf16)
{
    sim_warp_collective(multiply, &(Matmul){sums, a, b, bf16});
}
