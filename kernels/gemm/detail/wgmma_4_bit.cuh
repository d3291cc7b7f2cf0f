// The wgmma kernel's math warps for 4-bit weights.
//
// The operands change places here. Each warp expands one panel of weights in registers, as wgmma's operand a, and the
// tile's tokens are its N. That can be any multiple of 16, or 8, so a short tile costs only its own rows. A warp
// expands the next pack while the wgmmas of the previous one run.
#pragma once

#include "kernels/gemm/detail/decoders.cuh"
#include "kernels/gemm/detail/wgmma_4_bit_loader.cuh"
#include "kernels/gemm/detail/wgmma_consumer.cuh"
#include "kernels/gemm/detail/wgmma_epilogue.cuh"
#include "kernels/gemm/detail/wgmma_kernel.cuh"
#include "kernels/gemm/detail/wgmma_registers.cuh"

namespace moebench::kernels {

template <typename Decoder>
class PackedMathWarp : Consumer {
 public:
  using Operands = PackedOperands;

  __device__ __forceinline__ PackedMathWarp(Pipeline& pipeline, const GemmPlan& plan, int warp)
      : Consumer(pipeline, plan, warp), layout_{plan.args.shape}, decoder_(plan.args.shape.format) {}

  __device__ __forceinline__ void run() {
    for (RingPlace entry;; entry.advance(kTileRing)) {
      const TileRows& rows = wait_for_tile(pipeline_, plan_, entry);
      const int steps = __shfl_sync(kAllLanes, rows.tile.steps, 0);
      if (steps == 0) return;
      const int first_of_warpgroup = rows.tile.first_column + warp_ / 4 * plan_.tile_columns / 2;
      if (__any_sync(kAllLanes, first_of_warpgroup < plan_.args.shape.n)) {
        compute(rows, __shfl_sync(kAllLanes, rows.tile.first_step, 0), steps);
      } else {
        pass_stages(steps);
      }
      free_tile(entry);
    }
  }

 private:
  using T = typename Decoder::Element;
  // sums[8j + 2r + i] is the lane's own row r for token 8j + 2 (lane % 4) + i.
  static constexpr int kSums = kGemmTileRows;
  static constexpr int kStageBytes = wgmma_stage_bytes(Operands::kStageWidth);

  struct Pack {
    uint4 words;
    typename Decoder::Scales scales;
  };

  __device__ __forceinline__ Pack load_pack(int within, unsigned record_offset) const {
    const unsigned record = own_scales_ + stage_.index * Operands::kStageScaleBytes + record_offset;
    const unsigned words = own_words_ + stage_.index * kStageBytes + within * PackedWeights::kPackBytes;
    return {load_shared_16(words), decoder_.scales([&](int bytes) { return load_shared_word(record + bytes); })};
  }

  // From the record of a step's first pack to that of its second. It repeats every two steps.
  __device__ __forceinline__ unsigned second_record(int step) const {
    const int pack = step * kPacksPerStep;
    return (layout_.record_of(pack + 1) - layout_.record_of(pack)) * layout_.record_bytes();
  }

  __device__ __forceinline__ static void expand(const Pack& pack, uint4 (&weights)[4]) {
    expand_pack<Decoder>(pack.words, pack.scales, weights);
#pragma unroll
    for (uint4& own : weights) asm volatile("" : "+r"(own.x), "+r"(own.y), "+r"(own.z), "+r"(own.w));
  }

  template <int kTokens>
  __device__ __forceinline__ static void issue(float (&sums)[kSums], const uint4 (&weights)[4], std::uint64_t tokens) {
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < 4; ++i) wgmma_from_registers<T, kTokens>(sums + i % 2 * 4, weights[i], tokens + i / 2 * 2);
    wgmma_commit();
  }

  // No wgmma is under way between two steps, a gap that the other warpgroup fills. Otherwise ptxas would reserve each
  // loop's operands for the whole kernel.
  template <int kTokens>
  __device__ __forceinline__ void multiply_stages(float (&sums)[kSums], int first_step, int steps) {
    unsigned record = first_step % 2 == 0 ? even_record_ : even_record_ ^ record_change_;
#pragma unroll
    for (int i = 0; i < kTokens; ++i) sums[i] = 0;
    pin_registers(sums);
    wait_for_stage();
    Pack first = load_pack(0, 0);
    Pack second = load_pack(1, record);
    if (gathers_rows(plan_)) fence_async_shared();  // cp.async writes as ordinary stores do
#pragma unroll 1
    while (true) {
      const int index = stage_.index;
      const std::uint64_t tokens = swizzled_tile(pipeline_.stage<Operands::kStageWidth>(index));
      uint4 weights[kPacksPerStep][4];
      expand(first, weights[0]);
      issue<kTokens>(sums, weights[0], tokens);
      expand(second, weights[1]);
      issue<kTokens>(sums, weights[1], tokens + 4);
      stage_.advance(plan_.tactic.stages);
      if (--steps == 0) {
        wgmma_wait<0>();
        free_stage(index);
        break;
      }
      wait_for_stage();
      record ^= record_change_;
      first = load_pack(0, 0);
      second = load_pack(1, record);
      if (gathers_rows(plan_)) fence_async_shared();
      wgmma_wait<0>();
      free_stage(index);
    }
    pin_registers(sums);
  }

  template <int kTokens = 8>
  __device__ __forceinline__ void multiply(float (&sums)[kSums], int tokens, int first_step, int steps) {
    if constexpr (kTokens < kGemmTileRows) {
      if (tokens > kTokens) return multiply<kTokens / 16 * 16 + 16>(sums, tokens, first_step, steps);
    }
    multiply_stages<kTokens>(sums, first_step, steps);
  }

  // A lane's results for one token are neighbours in C, and those of eight lanes fill whole sectors.
  template <bool kGated, bool kClamps>
  __device__ __forceinline__ void store(const float (&sums)[kSums], const TileRows& rows, int tokens, float2 factors,
                                        const float (&bias)[4]) const {
    const GroupedGemmArgs& args = plan_.args;
    const int column = rows.tile.first_column + layout_.column_of(warp_, lane_index(), 0);
    const T* to = static_cast<T*>(args.c) + column;
    const Gate gate(args.shape);
#pragma unroll
    for (int first = 0; first < kGemmTileRows; first += 8) {
      if (first % 16 == 0 && first >= tokens) break;
      const int2 targets = reinterpret_cast<const int2*>(rows.c + first)[lane_index() % 4];
      const float2 scales = reinterpret_cast<const float2*>(rows.scale + first)[lane_index() % 4];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const int target = i == 0 ? targets.x : targets.y;
        const float scale = i == 0 ? scales.x : scales.y;
        const float low = scale * factors.x;
        const float high = kGated ? scale * factors.y : low;
        const float* own = sums + first + i;
        float values[4] = {fmaf(own[0], low, bias[0]), fmaf(own[2], low, bias[1]), fmaf(own[4], high, bias[2]),
                           fmaf(own[6], high, bias[3])};
        const std::uint64_t address = row_address(to, target, args.c_pitch);
        const bool live = target >= 0 && column < args.shape.n;
        if constexpr (kGated) {
          if constexpr (kClamps) clamp_inputs(args.shape.glu, values);
          apply_gates(gate, values);
          store_4(address, pack_pair<T>(values[0], values[1]), live);
        } else {
          activate_ungated(args.shape, values);
          store_8(address, {pack_pair<T>(values[0], values[1]), pack_pair<T>(values[2], values[3])}, live);
        }
      }
    }
  }

  // Each of the four lanes that share their own rows loads the bias of one.
  __device__ __forceinline__ unsigned load_bias(const Tile& tile) const {
    if (plan_.args.bias == nullptr) return 0;
    const int own_row = lane_index() % 4;
    const int column = tile.first_column + layout_.column_of(warp_, lane_index(), own_row);
    return __ldg(BiasRow(plan_.args, tile.expert).address(layout_.matrix_of(own_row), column));
  }

  __device__ __forceinline__ void compute(const TileRows& rows, int first_step, int steps) {
    const int tokens = __shfl_sync(kAllLanes, rows.tile.rows, 0);
    // Lanes load different factors. ptxas would wait for uniform ones here, to move them into uniform registers.
    const float factor =
        __ldg(matrix_factors(plan_.args, rows.tile.expert, plan_.expert_scale_bytes) + lane_index() % 2);
    const unsigned bias_bits = load_bias(rows.tile);
    float sums[kSums];
    make_stage_uniform();
    multiply(sums, tokens, first_step, steps);
    if (rows.tile.pieces > 1 && !reduce_split_k(plan_, rows.tile, warp_, sums, round_up(tokens, 8))) return;
    const float2 factors{__shfl_sync(kAllLanes, factor, 0), __shfl_sync(kAllLanes, factor, 1)};
    float bias[4] = {};
    if (plan_.args.bias != nullptr) {
#pragma unroll
      for (int i = 0; i < 4; ++i) bias[i] = unpack_pair<T>(__shfl_sync(kAllLanes, bias_bits, i, 4)).x;
    }
    if (!plan_.args.shape.gated()) {
      store<false, false>(sums, rows, tokens, factors, bias);
    } else if (plan_.args.shape.glu.changes_inputs()) {
      store<true, true>(sums, rows, tokens, factors, bias);
    } else {
      store<true, false>(sums, rows, tokens, factors, bias);
    }
  }

  PackedWeights layout_;
  Decoder decoder_;
  unsigned even_record_ = second_record(0);
  unsigned record_change_ = second_record(0) ^ second_record(1);
  // In the first stage.
  unsigned own_words_ = kept_in_register(pipeline_.stage<Operands::kStageWidth>(0) + 2 * kHalfTileBytes +
                                         warp_ * Operands::kPanelBytes + lane_index() * kVectorBytes);
  unsigned own_scales_ = kept_in_register(Operands::scales_at(pipeline_, 0) +
                                          warp_ * kPacksPerStep * layout_.record_bytes() + lane_index() / 4 * 4);
};

template <typename T>
cudaError_t launch_packed_wgmma_gemm(const GemmPlan& plan, const Launch& launch) {
  return with_decoder<T>(plan.args.shape.format, [&](auto tag) {
    return launch_wgmma_kernel<PackedMathWarp<typename decltype(tag)::Type>>(plan, launch);
  });
}

}  // namespace moebench::kernels
