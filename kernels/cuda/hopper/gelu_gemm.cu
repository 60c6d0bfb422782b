/* gelu_gemm.cu: matmuls with GELU or its derivative fused into the epilogue. gemm.cuh has the main loop.
 *
 * The forward kernel saves GELU's derivative instead of the matmul's result, so the backward kernel only multiplies by
 * it and sums the columns. Nothing else reads the derivatives, so each run of 32 columns is stored in the order in
 * which four lanes hold it, and moves directly between registers and global memory.
 *
 * Bytes    Forward writes y and the derivatives. Backward reads the derivatives and writes the gradient. */
#include <type_traits>

#include "kernels/cuda/common/activation.cuh"
#include "kernels/cuda/common/columns.cuh"
#include "kernels/cuda/common/fp8.cuh"
#include "kernels/cuda/hopper/gemm.cuh"

namespace
{

constexpr int RUN = 32, RUNS = GEMM_TILE / RUN;

struct Arguments {
    Gemm gemm;
    void *derivatives;
    const float *bias;
    float *partials; /* [tiles of rows, width]: the result's column sums; or NULL */
    const Fp8Scale *operand_scale, *weight_scale;
    Fp8Copy result_fp8;
};

/* T is the type of the derivatives, and Element that of the operand and the result. */
template <typename T, typename Element>
struct Epilogue {
    static constexpr bool FP8 = sizeof(Element) == 1;
    const Arguments &args;
    GemmShared &shared;
    const float unscale = FP8 ? args.operand_scale->inverse * args.weight_scale->inverse : 1;
    Fp8Writer<Element> writer = Fp8Writer<Element>(FP8 ? args.result_fp8 : Fp8Copy{});

    __device__ __forceinline__ Epilogue(const Arguments &arguments, GemmShared &memory)
        : args(arguments), shared(memory)
    {
    }

    __device__ __forceinline__ bool has_row(const GemmTile &tile, int half, int i) const
    {
        return tile.row + half * HALF_TILE + own_row(i) < args.gemm.rows;
    }

    /* Calls visit(derivatives, in bounds, run, i) for the thread's eight columns of each run of its two rows. Its value
     * n of them is at index_of(run, i, n) in the half's sums. */
    template <typename Visit>
    __device__ __forceinline__ void for_runs(const GemmTile &tile, int half, Visit visit) const
    {
#pragma unroll
        for (int i = 0; i < 2; i++) {
            T *row = (T *)args.derivatives + (int64_t)(tile.row + half * HALF_TILE + own_row(i)) * args.gemm.width +
                     (tile.column + lane_index() % 4 * 8);
#pragma unroll
            for (int run = 0; run < RUNS; run++)
                visit(row + run * RUN, has_row(tile, half, i) && tile.column + run * RUN < args.gemm.width, run, i);
        }
    }

    static __device__ __forceinline__ int index_of(int run, int i, int n)
    {
        return 16 * run + n / 2 * 4 + 2 * i + n % 2;
    }

    __device__ __forceinline__ void store_half(const GemmTile &tile, int half, const float (&values)[GEMM_TILE / 2])
    {
        const int row = tile.row + half * HALF_TILE;
        if constexpr (FP8) {
            gemm_store_piece(args.gemm, shared, half, row, tile.column, [&](char *piece) {
#pragma unroll
                for (int i = 0; i < 2; i++) {
                    const float earlier = writer.amax;
#pragma unroll
                    for (int j = 0; j < GEMM_TILE / 8; j++)
                        *(uint16_t *)(piece + tile_offset(lane_index() / 4 + 8 * i, 8 * j + lane_index() % 4 * 2)) =
                            (uint16_t)writer.pair(values[4 * j + 2 * i], values[4 * j + 2 * i + 1]);
                    writer.amax = has_row(tile, half, i) ? writer.amax : earlier;
                }
            });
        } else {
#pragma unroll
            for (int side = 0; side < 2; side++)
                gemm_store_piece(args.gemm, shared, side, row, tile.column + side * HALF_TILE, [&](char *piece) {
                    const uint32_t own = tile_offset(lane_index() % 16, lane_index() / 16 * 16);
#pragma unroll
                    for (int k = 0; k < 4; k++) {
                        const float *v = values + 32 * side + 8 * k;
                        store_matrices(shared_address(piece) + (own ^ 32 * k),
                                       {pack_pair(T{}, v[0], v[1]), pack_pair(T{}, v[2], v[3]),
                                        pack_pair(T{}, v[4], v[5]), pack_pair(T{}, v[6], v[7])});
                    }
                });
        }
    }

    __device__ __forceinline__ void end() const
    {
        if constexpr (FP8)
            writer.finish(args.result_fp8);
    }
};

template <typename T, typename Element, Activation KIND>
struct Forward : Epilogue<T, Element> {
    using Epilogue<T, Element>::Epilogue, Epilogue<T, Element>::args;
    float4 *const bias = this->shared.columns[threadIdx.x / WARPGROUP_THREADS][warp_in_group()];

    __device__ __forceinline__ void prepare(const GemmTile &tile)
    {
        const int column = tile.column + 4 * (int)lane_index();
        bias[lane_index()] = args.bias && column < args.gemm.width ? *(const float4 *)(args.bias + column) : float4{};
        __syncwarp();
    }

    __device__ __forceinline__ void finish(const GemmTile &tile, GemmAccumulators &sums)
    {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            this->for_runs(tile, half, [&](T *to, bool is_inside, int run, int i) {
                Floats<8> derivatives;
#pragma unroll
                for (int n = 0; n < 8; n++) {
                    float &sum = sums[half][this->index_of(run, i, n)];
                    const float2 pair = ((const float2 *)bias + lane_index() % 4)[16 * run + n / 2 * 4];
                    const ActivationResult result = activate<KIND>(fmaf(sum, this->unscale, n % 2 ? pair.y : pair.x));
                    sum = result.value, derivatives.at[n] = result.derivative;
                }
                const Packed<T> packed = pack<T>(derivatives);
                if (is_inside)
                    store_packed(to, packed);
            });
            this->store_half(tile, half, sums[half]);
        }
    }
};

template <typename T, typename Element>
struct Backward : Epilogue<T, Element> {
    using Epilogue<T, Element>::Epilogue, Epilogue<T, Element>::args;
    Packed<T> derivatives[2][2][RUNS];

    __device__ __forceinline__ void prepare(const GemmTile &tile)
    {
#pragma unroll
        for (int half = 0; half < 2; half++)
            this->for_runs(tile, half, [&](const T *from, bool is_inside, int run, int i) {
                derivatives[half][i][run] = is_inside ? load_packed(from) : Packed<T>{};
            });
    }

    /* After the scatter, lane 4g + t has the columns 16g + 2t + {0, 1, 8, 9}. */
    __device__ __forceinline__ void store_column_sums(const GemmTile &tile, const GemmAccumulators &sums) const
    {
        Floats<32> columns;
#pragma unroll
        for (int n = 0; n < 32; n++) {
            const int index = n / 2 * 4 + n % 2;
            columns.at[n] = (sums[0][index] + sums[0][index + 2]) + (sums[1][index] + sums[1][index + 2]);
        }
        const Floats<4> own = sum_and_scatter<4>(sum_and_scatter<8>(sum_and_scatter<16>(columns)));
        const int group = (int)threadIdx.x / WARPGROUP_THREADS, n = (int)threadIdx.x % WARPGROUP_THREADS;
        auto &exchange = this->shared.columns[group];
        named_barrier_sync(1 + group, WARPGROUP_THREADS);
        exchange[warp_in_group()][lane_index()] = make_float4(own.at[0], own.at[1], own.at[2], own.at[3]);
        named_barrier_sync(1 + group, WARPGROUP_THREADS);
        float total = 0;
#pragma unroll
        for (const auto &warp : exchange)
            total += ((const float *)warp)[n];
        const int column = tile.column + n / 16 * 16 + n % 16 / 4 * 2 + n % 4 / 2 * 8 + n % 2;
        if (tile.row < args.gemm.rows && column < args.gemm.width)
            args.partials[tile.row / GEMM_TILE * args.gemm.width + column] = total;
    }

    __device__ __forceinline__ void finish(const GemmTile &tile, GemmAccumulators &sums)
    {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            this->for_runs(tile, half, [&](const T *, bool, int run, int i) {
                const Floats<8> factors = unpack(derivatives[half][i][run]);
#pragma unroll
                for (int n = 0; n < 8; n++)
                    sums[half][this->index_of(run, i, n)] *= factors.at[n] * this->unscale;
            });
            this->store_half(tile, half, sums[half]);
        }
        if (args.partials)
            store_column_sums(tile, sums);
    }
};

/* In fp8 the backward pass reads a transposed copy of the weights. */
template <typename Element>
constexpr Major BACKWARD_MAJOR = sizeof(Element) == 1 ? K_MAJOR : MN_MAJOR;

} // namespace

template <typename T, typename Element, Activation KIND>
static __global__ void __cluster_dims__(GEMM_CLUSTER) __launch_bounds__(GEMM_THREADS, 1)
    gelu_gemm_kernel(const __grid_constant__ Arguments args)
{
    gemm_run<Element, K_MAJOR, Forward<T, Element, KIND>>(args);
}

template <typename T, typename Element>
static __global__ void __cluster_dims__(GEMM_CLUSTER) __launch_bounds__(GEMM_THREADS, 1)
    gelu_gemm_backward_kernel(const __grid_constant__ Arguments args)
{
    gemm_run<Element, BACKWARD_MAJOR<Element>, Backward<T, Element>>(args);
}

/* Calls choose(T{}, Element{}) for the kernel, and launches that. */
template <typename FORMAT, typename Choose>
static void launch_gemm(Queue *queue, const Arguments &args, Choose choose)
{
    const auto kernel = args.result_fp8.values               ? choose(Bf16{}, FORMAT{})
                        : queue->precision == PRECISION_BF16 ? choose(Bf16{}, Bf16{})
                                                             : choose(Fp16{}, Fp16{});
    launch(queue, kernel, args.gemm.blocks(queue), GEMM_THREADS, sizeof(GemmShared) + TILE_ALIGNMENT, args);
}

bool hopper_gelu_gemm_supports(const Queue *queue, const LinearActivationOp *op)
{
    const LinearOp *linear = &op->linear;
    const int64_t partials_bytes = divide_up(linear->rows, GEMM_TILE) * linear->outputs * (int64_t)sizeof(float);
    return queue->sm == 90 && queue->precision != PRECISION_FP32 && op->activation.activation != ACTIVATION_TANH &&
           linear->rows > 0 && linear->outputs % RUN == 0 && partials_bytes <= QUEUE_SCRATCH_BYTES &&
           !linear->fp8.x.values == !op->activation.y_fp8.values;
}

void launch_hopper_gelu_gemm(Queue *queue, const LinearActivationOp *op)
{
    const LinearOp *linear = &op->linear;
    const ActivationOp *activation = &op->activation;
    const Fp8Operands *fp8 = &linear->fp8;
    const auto describe = [&](int element_bytes, const void *x, const void *weight, void *y) {
        return Gemm::describe(queue, element_bytes, x, weight, K_MAJOR, y, linear->rows, linear->inputs,
                              linear->outputs);
    };
    const Arguments args = {fp8->x.values ? describe(1, fp8->x.values, fp8->weight.values, activation->y_fp8.values)
                                          : describe(2, linear->x, linear->weight, activation->y),
                            linear->y,
                            activation->bias,
                            nullptr,
                            fp8->x.scale,
                            fp8->weight.scale,
                            activation->y_fp8};
    launch_gemm<E4m3>(queue, args, [&](auto derivative, auto element) {
        using T = decltype(derivative);
        using Element = decltype(element);
        return activation->activation == ACTIVATION_GELU_ERF ? gelu_gemm_kernel<T, Element, ACTIVATION_GELU_ERF>
                                                             : gelu_gemm_kernel<T, Element, ACTIVATION_GELU_TANH>;
    });
}

void launch_hopper_gelu_gemm_backward(Queue *queue, const LinearActivationOp *op,
                                      const LinearActivationGradients *gradients)
{
    const LinearOp *next = &gradients->next;
    const ActivationGradients *activation = &gradients->activation;
    const auto describe = [&](int element_bytes, const void *d_z, const void *weight, Major major, void *d_x) {
        return Gemm::describe(queue, element_bytes, d_z, weight, major, d_x, next->rows, next->outputs, next->inputs);
    };
    const Arguments args = {next->fp8.x.values ? describe(1, gradients->d_z_fp8.values, next->fp8.transposed_weight,
                                                          K_MAJOR, activation->d_x_fp8.values)
                                               : describe(2, gradients->d_z, next->weight, MN_MAJOR, activation->d_y),
                            op->linear.y,
                            nullptr,
                            activation->d_bias ? queue->scratch : nullptr,
                            gradients->d_z_fp8.scale,
                            next->fp8.weight.scale,
                            activation->d_x_fp8};
    launch_gemm<E5m2>(queue, args, [](auto derivative, auto element) {
        return gelu_gemm_backward_kernel<decltype(derivative), decltype(element)>;
    });
    if (activation->d_bias)
        launch_add_partials(queue, {{activation->d_bias}, 1}, (int)blocks_for(next->rows, GEMM_TILE), next->inputs);
}
