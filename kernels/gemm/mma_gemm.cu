// The portable grouped GEMM, for sm_80 and later and for any size or alignment. Four warps compute a tile of 128 rows
// by 128 weight columns with mma.sync. Each takes 32 rows and all columns, so that a thread holds an output's linear
// and gate sums together. All threads load, three stages deep; warp 0 also picks the tiles.
#include "kernels/common/detail/async_copy.cuh"
#include "kernels/common/detail/launch.cuh"
#include "kernels/gemm/detail/activation.cuh"
#include "kernels/gemm/detail/arrival_schedule.cuh"
#include "kernels/gemm/detail/decoders.cuh"
#include "kernels/gemm/detail/expert_schedule.cuh"
#include "kernels/gemm/detail/fp8_scales.cuh"
#include "kernels/gemm/detail/mma.cuh"

namespace moebench::kernels {
namespace {

constexpr int kThreads = 128;
constexpr int kSlabs = 2;  // of 16 rows, in a warp
constexpr int kSums = kMmaWidth / 2;
constexpr int kPadding = 8;  // of each row, which spreads ldmatrix over the banks

using Element = std::uint16_t;  // or two fp8 values

template <WeightOrder kOrder>
struct alignas(kVectorBytes) Stage {
  static constexpr int kWeightRows = kOrder == WeightOrder::nk ? kMmaWidth : kMmaDepth;
  static constexpr int kWeightColumns = kOrder == WeightOrder::nk ? kMmaDepth : kMmaWidth;
  Element a[kGemmTileRows][kMmaDepth + kPadding];
  Element weights[kWeightRows][kWeightColumns + kPadding];
};

// Copies 16 bytes of a row from `first` on. What lies outside its `bytes` becomes zeros.
__device__ __forceinline__ void copy_vector(Element* to, const std::uint8_t* row, int first, int bytes) {
  if (first >= 0 && first < bytes && reinterpret_cast<std::uintptr_t>(row + first) % kVectorBytes == 0) {
    cp_async_16(shared_address(to), row + first, min(bytes - first, kVectorBytes));
    return;
  }
  *reinterpret_cast<uint4*>(to) = {};
#pragma unroll 1
  for (int i = max(-first, 0); i < min(bytes - first, kVectorBytes); ++i) {
    reinterpret_cast<std::uint8_t*>(to)[i] = __ldcg(row + first + i);
  }
}

// 4-bit weights are expanded on their way into a stage, a pack by each warp.
template <typename Decoder>
__device__ __forceinline__ void expand_weights(Stage<WeightOrder::nk>& stage, const GroupedGemmArgs& args,
                                               const Tile& tile, int pack) {
  const PackedWeights layout{args.shape};
  const int lane = lane_index();
  const int warp = static_cast<int>(threadIdx.x / kWarpSize);
  const int panel = min(layout.panel_of(tile.first_column) + warp, layout.panels() - 1);
  const char* words = static_cast<const char*>(args.weights) + layout.first_pack_at(tile.expert, panel) +
                      pack * PackedWeights::kPackBytes;
  const char* record = static_cast<const char*>(args.weight_scales) + layout.first_record_at(tile.expert, panel) +
                       layout.record_of(pack) * layout.record_bytes();
  const auto read = [&](int bytes) { return __ldg(reinterpret_cast<const unsigned*>(record + bytes) + lane / 4); };
  uint4 operands[4];
  expand_pack<Decoder>(__ldg(reinterpret_cast<const uint4*>(words) + lane), Decoder(args.shape.format).scales(read),
                       operands);
#pragma unroll
  for (int own_row = 0; own_row < 4; ++own_row) {
    const int row = layout.matrix_of(own_row) * kMmaWidth / 2 + layout.column_of(warp, lane, own_row);
    auto* to = reinterpret_cast<unsigned*>(stage.weights[row]) + lane % 4;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint4& operand = operands[2 * half + own_row / 2];
      to[8 * half] = own_row % 2 == 0 ? operand.x : operand.y;
      to[8 * half + 4] = own_row % 2 == 0 ? operand.z : operand.w;
    }
  }
}

template <typename T, bool kPacked, WeightOrder kOrder>
__device__ __forceinline__ void load_stage(Stage<kOrder>& stage, const GemmPlan& plan, const TileRows& rows, int step) {
  const int columns = plan.args.shape.weight_columns();
  const Tile& tile = rows.tile;
  const auto* a = static_cast<const std::uint8_t*>(plan.args.a);
  const auto* weights =
      static_cast<const std::uint8_t*>(plan.args.weights) + std::int64_t{tile.expert} * columns * plan.row_bytes;
  [[maybe_unused]] const auto weight_column = [&](int in_tile) {
    return tile.first_column + in_tile / (kMmaWidth / 2) * plan.second_half + in_tile % (kMmaWidth / 2);
  };
#pragma unroll 1
  for (int i = 8 * static_cast<int>(threadIdx.x); i < kGemmTileRows * kMmaDepth; i += 8 * kThreads) {
    const int row = i / kMmaDepth;
    const int byte = plan.first_byte + 2 * (step * kMmaDepth + i % kMmaDepth);
    copy_vector(&stage.a[row][i % kMmaDepth], a + std::int64_t{rows.a[row]} * plan.args.a_pitch, byte,
                row < tile.rows ? plan.row_bytes : 0);
    if constexpr (kOrder == WeightOrder::nk && !kPacked) {
      const int column = weight_column(row);
      copy_vector(&stage.weights[row][i % kMmaDepth], weights + std::int64_t{column} * plan.row_bytes, byte,
                  column >= 0 && column < columns ? plan.row_bytes : 0);
    } else if constexpr (kOrder == WeightOrder::kn) {
      const int depth = step * kMmaDepth + i / kMmaWidth;
      copy_vector(&stage.weights[i / kMmaWidth][i % kMmaWidth], weights + std::int64_t{depth} * 2 * columns,
                  2 * weight_column(i % kMmaWidth), depth < plan.args.shape.k ? 2 * columns : 0);
    }
  }
  if constexpr (kPacked) {
    if (plan.args.shape.format.values == WeightFormat::Values::e2m1) {
      expand_weights<E2m1Decoder<T>>(stage, plan.args, tile, step);
    } else if (plan.args.shape.format.zero_points) {
      expand_weights<Uint4Decoder<T, true>>(stage, plan.args, tile, step);
    } else {
      expand_weights<Uint4Decoder<T, false>>(stage, plan.args, tile, step);
    }
  }
}

template <typename T, WeightOrder kOrder>
__device__ __forceinline__ void multiply_stage(const Stage<kOrder>& stage, int first_row,
                                               float (&sums)[kSlabs][kSums]) {
  const int lane = lane_index();
#pragma unroll
  for (int k = 0; k < kMmaDepth; k += 16) {
    uint4 a[kSlabs];
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) {
      a[slab] = load_matrices<false>(&stage.a[first_row + slab * kRowsPerWarp + lane % 16][k + lane / 16 * 8]);
    }
#pragma unroll
    for (int column = 0; column < kMmaWidth; column += 16) {
      const uint4 b = kOrder == WeightOrder::nk
                          ? load_matrices<false>(&stage.weights[column + lane / 16 * 8 + lane % 8][k + (lane & 8)])
                          : load_matrices<true>(&stage.weights[k + lane % 16][column + lane / 16 * 8]);
#pragma unroll
      for (int slab = 0; slab < kSlabs; ++slab) {
        mma<T>(sums[slab] + column / 2, a[slab], b.x, b.y);
        mma<T>(sums[slab] + column / 2 + 4, a[slab], b.z, b.w);
      }
    }
  }
}

// A stage is half a block of scales.
__device__ __forceinline__ void multiply_fp8_stage(const Stage<WeightOrder::nk>& stage, const GemmPlan& plan,
                                                   const TileRows& rows, int step, int first_row,
                                                   float (&sums)[kSlabs][kSums]) {
  const GroupedGemmArgs& args = plan.args;
  const int lane = lane_index();
  const int block = scales_by_block(args.shape) ? step * 2 * kMmaDepth / Fp8Row::kBlock : 0;
  float weight_scales[2] = {1, 1};
  float row_scales[kSlabs][2];
  Fp8Fragment a[kSlabs][2];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    if (!scales_by_channel(args.shape)) {
      weight_scales[half] =
          weight_scales_of_half(args, rows.tile.expert, rows.tile.first_column, kMmaWidth, half)[block];
    }
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) {
      const int row = first_row + slab * kRowsPerWarp;
      row_scales[slab][half] = __ldcg(row_scales_of(args, rows.a[row + half * 8 + lane / 4]) + block);
      a[slab][half] = Fp8Fragment(load_matrices<false>(&stage.a[row + lane % 16][half * 16 + lane / 16 * 8]));
    }
  }
#pragma unroll
  for (int column = 0; column < kMmaWidth; column += 8) {
    const uint4 b = load_matrices<false>(&stage.weights[column + lane % 8][lane / 8 * 8]);
    const uint2 wide[4] = {widen(b.x), widen(b.y), widen(b.z), widen(b.w)};
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) {
      float part[4] = {};
      a[slab][0].multiply(part, wide[0], wide[1]);
      a[slab][1].multiply(part, wide[2], wide[3]);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        sums[slab][column / 2 + i] += part[i] * (row_scales[slab][i / 2] * weight_scales[column / (kMmaWidth / 2)]);
      }
    }
  }
}

// fp8-channel's scales of the weights.
__device__ __forceinline__ void scale_columns(const GemmPlan& plan, const Tile& tile, float (&sums)[kSlabs][kSums]) {
#pragma unroll
  for (int i = 0; i < kSums; ++i) {
    const int column = i % (kSums / 2) / 4 * 8 + lane_index() % 4 * 2 + i % 2;
    const float scale =
        *weight_scales_of_half(plan.args, tile.expert, tile.first_column + column, kMmaWidth, i / (kSums / 2));
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) sums[slab][i] *= scale;
  }
}

template <typename T>
__device__ __forceinline__ void store_slab(const GemmPlan& plan, const TileRows& rows, int first_row,
                                           float (&sums)[kSums]) {
  unsigned words[kSums / 2];
  activate_rows<false>(plan.args, rows, first_row, sums);
  const bool as_bf16 = std::is_same_v<T, e4m3> ? plan.args.type == DType::bf16 : std::is_same_v<T, bf16>;
#pragma unroll
  for (int i = 0; i < kSums / 2; ++i) {
    words[i] = as_bf16 ? pack_pair<bf16>(sums[2 * i], sums[2 * i + 1]) : pack_pair<fp16>(sums[2 * i], sums[2 * i + 1]);
  }
  const int first_column = rows.tile.first_column + lane_index() % 4 * 2;
  const int end_column = max(min(plan.args.shape.n, rows.tile.first_column + plan.tile_columns), 0);
  const auto inside = [&](int column) {
    return static_cast<unsigned>(first_column + column) < static_cast<unsigned>(end_column);
  };
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = rows.c[first_row + half * 8 + lane_index() / 4];
    if (row < 0) continue;
    Element* to = static_cast<Element*>(plan.args.c) + std::int64_t{row} * (plan.args.c_pitch / 2) + first_column;
#pragma unroll
    for (int column = 0; column < kMmaWidth; column += 8) {
      const unsigned word = words[column / 4 + half];
      if (inside(column)) to[column] = static_cast<Element>(word);
      if (inside(column + 1)) to[column + 1] = static_cast<Element>(word >> 16);
    }
  }
}

template <typename T, bool kPacked, WeightOrder kOrder>
__device__ __forceinline__ void compute_tile(Stage<kOrder>* stages, const GemmPlan& plan, const TileRows& rows) {
  const int first_row = static_cast<int>(threadIdx.x / kWarpSize) * kSlabs * kRowsPerWarp;
  float sums[kSlabs][kSums] = {};
  for (int step = 1 - kMmaStages; step < plan.steps; ++step) {
    cp_async_wait<kMmaStages - 2>();
    __syncthreads();
    const int ahead = step + kMmaStages - 1;
    if (ahead < plan.steps) load_stage<T, kPacked>(stages[ahead % kMmaStages], plan, rows, ahead);
    cp_async_commit();
    if (step < 0 || first_row >= rows.tile.rows) continue;
    if constexpr (std::is_same_v<T, e4m3>) {
      multiply_fp8_stage(stages[step % kMmaStages], plan, rows, step, first_row, sums);
    } else {
      multiply_stage<T>(stages[step % kMmaStages], first_row, sums);
    }
  }
  if (std::is_same_v<T, e4m3> && scales_by_channel(plan.args.shape)) scale_columns(plan, rows.tile, sums);
  if constexpr (kPacked) {
    const float2 factors =
        __ldg(reinterpret_cast<const float2*>(matrix_factors(plan.args, rows.tile.expert, plan.expert_scale_bytes)));
#pragma unroll
    for (int i = 0; i < kSlabs * kSums; ++i)
      sums[i / kSums][i % kSums] *= i % kSums < kSums / 2 ? factors.x : factors.y;
  }
#pragma unroll
  for (int slab = 0; slab < kSlabs; ++slab) store_slab<T>(plan, rows, first_row + slab * kRowsPerWarp, sums[slab]);
}

// A schedule is made anew for each tile, which costs a few loads and keeps its state out of the main loop's registers.
__device__ __noinline__ void pick_tile(const GemmPlan& plan, bool first, TileRows& rows) {
  Tile tile;
  if (plan.args.arriving.tiles != nullptr) {
    __shared__ Pass pass;
    ArrivalSchedule schedule(plan, first ? Pass::before_first(plan) : pass);
    tile = schedule.tile_of(schedule.draw_unit());
    __syncwarp();
    if (lane_index() == 0) pass = schedule.pass();
  } else {
    ExpertSchedule<> schedule(plan);
    tile = schedule.tile_of(first ? schedule.first_unit() : schedule.draw_unit());
  }
  rows.store(plan.args, tile, {plan.args, tile});
}

template <typename T, WeightOrder kOrder, bool kPacked = false>
__global__ void __launch_bounds__(kThreads, 2) mma_gemm(const __grid_constant__ GemmPlan plan) {
  extern __shared__ uint4 stage_memory[];
  __shared__ TileRows rows;
  wait_for_previous_kernel();
  for (bool first = true;; first = false) {
    if (threadIdx.x < kWarpSize) pick_tile(plan, first, rows);
    __syncthreads();
    if (rows.tile.steps == 0) return;
    compute_tile<T, kPacked>(reinterpret_cast<Stage<kOrder>*>(stage_memory), plan, rows);
    __syncthreads();
  }
}

}  // namespace

cudaError_t launch_mma_gemm(const GemmPlan& plan, const Launch& launch) {
  const Grid grid{plan.blocks, kThreads, kMmaStages * sizeof(Stage<WeightOrder::nk>)};
  if (plan.args.shape.format.fp8()) return launch_kernel(mma_gemm<e4m3, WeightOrder::nk>, grid, launch, plan);
  return with_16_bit_type(plan.args.type, [&](auto element) {
    using T = decltype(element);
    if (plan.args.shape.format.four_bit()) return launch_kernel(mma_gemm<T, WeightOrder::nk, true>, grid, launch, plan);
    auto* kernel =
        plan.args.shape.order == WeightOrder::nk ? mma_gemm<T, WeightOrder::nk> : mma_gemm<T, WeightOrder::kn>;
    return launch_kernel(kernel, grid, launch, plan);
  });
}

}  // namespace moebench::kernels
