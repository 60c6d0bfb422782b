/* gemm.cuh: a persistent, warp-specialised GEMM whose epilogue overlaps the next tile's main loop.
 *
 * Threads  Blocks are persistent. One producer warp loads, and two consumer warpgroups ping-pong: while one multiplies
 *          a 128 x 128 tile, the other runs the previous tile's epilogue. The two blocks of a cluster compute
 *          vertically adjacent tiles, and each multicasts half of the weights to both.
 * Shared   Five stages of 128 bytes of each operand's 128 rows, 160 KB, and two staging buffers (pieces) per warp for
 *          its results, 32 KB.
 * Bytes    Columns change fastest from cluster to cluster, so the rows come from memory once and the weights from L2.
 */
#ifndef PRETRAIN_KERNELS_CUDA_HOPPER_GEMM_CUH
#define PRETRAIN_KERNELS_CUDA_HOPPER_GEMM_CUH

#include "kernels/cuda/hopper/pipeline.cuh"
#include "kernels/cuda/hopper/wgmma.cuh"

constexpr int GEMM_TILE = 128, GEMM_STAGES = 5, GEMM_CLUSTER = 2, CONSUMERS = 2;
constexpr int GEMM_THREADS = (CONSUMERS + 1) * WARPGROUP_THREADS, CONSUMER_REGISTERS = 232, PRODUCER_REGISTERS = 40;
constexpr int HALF_TILE = GEMM_TILE / 2, HALF_TILE_BYTES = HALF_TILE * TILE_ROW_BYTES, PIECE_ROWS = 16;

/* The two halves of a tile's rows. Lane 4g + t holds row own_row(i) and column 8j + 2t + e at index 4j + 2i + e. */
using GemmAccumulators = float[2][GEMM_TILE / 2];

struct GemmShared {
    struct alignas(TILE_ALIGNMENT) {
        char rows[2 * HALF_TILE_BYTES], weights[2 * HALF_TILE_BYTES];
    } stages[GEMM_STAGES];
    char pieces[CONSUMERS * WARPGROUP_WARPS][2][PIECE_ROWS * TILE_ROW_BYTES];
    float4 columns[CONSUMERS][WARPGROUP_WARPS][GEMM_TILE / 4]; /* for the epilogue */
    Mbarrier full[GEMM_STAGES], empty[GEMM_STAGES], turn[CONSUMERS];
};

/* result[rows, width] = operand[rows, depth] times the weights. */
struct Gemm {
    CUtensorMap operand, weights, result;
    int rows, width;
    int steps;               /* of 128 bytes, along the depth */
    int column_tiles, tiles; /* a cluster's two tiles counting as one */

    /* K_MAJOR weights are [width, depth], and MN_MAJOR ones [depth, width]. */
    static Gemm describe(Queue *queue, int element_bytes, const void *operand, const void *weights, Major major,
                         void *result, int64_t rows, int depth, int width)
    {
        const int column_tiles = (int)blocks_for(width, GEMM_TILE);
        return {tensor_map(queue, operand, element_bytes, 1, rows, depth, GEMM_TILE),
                tensor_map(queue, weights, element_bytes, 1, major == K_MAJOR ? width : depth,
                           major == K_MAJOR ? depth : width, HALF_TILE),
                tensor_map(queue, result, element_bytes, 1, rows, width, PIECE_ROWS),
                (int)rows,
                width,
                (int)blocks_for((int64_t)depth * element_bytes, TILE_ROW_BYTES),
                column_tiles,
                column_tiles * (int)blocks_for(rows, GEMM_CLUSTER * GEMM_TILE)};
    }

    unsigned blocks(const Queue *queue) const
    {
        return GEMM_CLUSTER * (unsigned)min_i64(tiles, queue->multiprocessors / GEMM_CLUSTER);
    }
};

struct GemmTile {
    int row, column;
    bool exists;

    /* The block's tile number `number`. */
    __device__ __forceinline__ GemmTile(const Gemm &gemm, unsigned number)
    {
        const unsigned tile = (blockIdx.x + number * gridDim.x) / GEMM_CLUSTER;
        row = (int)(tile / gemm.column_tiles * GEMM_CLUSTER + blockIdx.x % GEMM_CLUSTER) * GEMM_TILE;
        column = (int)(tile % gemm.column_tiles) * GEMM_TILE;
        exists = tile < (unsigned)gemm.tiles;
    }
};

/* A stage is empty once both blocks have read it. So waiting for all the stages at the end keeps this block alive for
 * as long as the other may signal it. */
template <int ELEMENT_BYTES, Major MAJOR>
__device__ __forceinline__ void gemm_produce(const Gemm &gemm, GemmShared &shared)
{
    const int half = (int)(blockIdx.x % GEMM_CLUSTER);
    Ring<GEMM_STAGES> ring;
#pragma unroll 1
    for (unsigned number = 0;; number++) {
        const GemmTile tile(gemm, number);
        if (!tile.exists)
            break;
#pragma unroll 1
        for (int step = 0; step < gemm.steps; step++, ring.advance()) {
            const uint32_t full = shared.full[ring.stage].address();
            const int depth = step * (TILE_ROW_BYTES / ELEMENT_BYTES), column = tile.column + half * HALF_TILE;
            auto &stage = shared.stages[ring.stage];
            shared.empty[ring.stage].wait(ring.parity ^ 1);
            mbarrier_arrive_expecting(full, sizeof stage);
            tma_load(shared_address(stage.rows), gemm.operand, 0, tile.row, depth, full);
            tma_multicast(shared_address(stage.weights) + half * HALF_TILE_BYTES, gemm.weights,
                          MAJOR == K_MAJOR ? column : depth, MAJOR == K_MAJOR ? depth : column, full,
                          (1 << GEMM_CLUSTER) - 1);
        }
    }
#pragma unroll 1
    for (int stage = 0; stage < GEMM_STAGES; stage++, ring.advance())
        shared.empty[ring.stage].wait(ring.parity ^ 1);
}

template <typename Element, Major MAJOR>
__device__ __forceinline__ void gemm_multiply(const Gemm &gemm, GemmShared &shared, unsigned number,
                                              GemmAccumulators &sums)
{
    const unsigned consumer = number % CONSUMERS;
    auto ring = Ring<GEMM_STAGES>::after(number * gemm.steps);
    const auto start = [&](bool accumulates) {
        const auto &stage = shared.stages[ring.stage];
        const auto rows = SharedOperand<K_MAJOR>::at(shared_address(stage.rows));
        const auto weights = SharedOperand<MAJOR>::at(shared_address(stage.weights), HALF_TILE_BYTES);
        shared.full[ring.stage].wait(ring.parity);
        wgmma_fence();
#pragma unroll
        for (int k = 0; k < 4; k++)
#pragma unroll
            for (int half = 0; half < 2; half++)
                wgmma(Element{}, sums[half], rows.plus_bytes(half * HALF_TILE_BYTES).step(k), weights.step(k),
                      accumulates || k > 0);
        wgmma_commit();
    };
    const auto release = [&](uint32_t stage) {
        __syncwarp();
        if (lane_index() < GEMM_CLUSTER)
            mbarrier_arrive_in(lane_index(), shared.empty[stage].address());
    };
    shared.turn[consumer].wait((number + 1) / CONSUMERS % 2 ^ 1);
    start(false);
#pragma unroll 1
    for (int step = 1; step < gemm.steps; step++) {
        const uint32_t last = ring.stage;
        ring.advance();
        start(true);
        wgmma_wait<1>();
        release(last);
    }
    shared.turn[consumer ^ 1].arrive();
    wgmma_wait<0>();
    pin_registers(sums[0]);
    pin_registers(sums[1]);
    release(ring.stage);
}

/* Stores 16 rows of 128 bytes of the result, which fill(piece) writes as a tile. A warp alternates between its two
 * pieces, so `which` does too. */
template <typename Fill>
__device__ __forceinline__ void gemm_store_piece(const Gemm &gemm, GemmShared &shared, int which, int row, int column,
                                                 Fill fill)
{
    char *piece = shared.pieces[threadIdx.x / 32][which];
    if (lane_index() == 0)
        tma_store_wait<1>();
    __syncwarp();
    fill(piece);
    fence_async_proxy();
    __syncwarp();
    if (lane_index() == 0) {
        tma_store(gemm.result, 0, row + PIECE_ROWS * (int)warp_in_group(), column, shared_address(piece));
        tma_store_commit();
    }
}

/* The body of a kernel. Each consumer thread makes an Epilogue of `args`, and calls its prepare(tile) before a tile's
 * main loop, its finish(tile, sums) after it, and its end() last. Element is the operand's type. */
template <typename Element, Major MAJOR, typename Epilogue, typename Args>
__device__ __forceinline__ void gemm_run(const Args &args)
{
    GemmShared &shared = *(GemmShared *)aligned_shared_memory();
    if (threadIdx.x == 0) {
        for (int stage = 0; stage < GEMM_STAGES; stage++) {
            mbarrier_init(shared.full[stage].address(), 1);
            mbarrier_init(shared.empty[stage].address(), GEMM_CLUSTER * WARPGROUP_WARPS);
        }
        for (Mbarrier &turn : shared.turn)
            mbarrier_init(turn.address(), WARPGROUP_WARPS);
        fence_async_proxy();
    }
    __syncwarp();
    cluster_share_mbarriers();

    const int group = warpgroup_index();
    if (group == CONSUMERS) {
        release_registers<PRODUCER_REGISTERS>();
        if (threadIdx.x == CONSUMERS * WARPGROUP_THREADS)
            gemm_produce<sizeof(Element), MAJOR>(args.gemm, shared);
        return;
    }
    acquire_registers<CONSUMER_REGISTERS>();
    Epilogue epilogue(args, shared);
#pragma unroll 1
    for (unsigned number = group;; number += CONSUMERS) {
        const GemmTile tile(args.gemm, number);
        if (!tile.exists)
            break;
        GemmAccumulators sums;
        epilogue.prepare(tile);
        gemm_multiply<Element, MAJOR>(args.gemm, shared, number, sums);
        epilogue.finish(tile, sums);
    }
    epilogue.end();
    if (lane_index() == 0)
        tma_store_wait<0>();
}

#endif
