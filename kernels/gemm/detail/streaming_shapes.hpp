// The block shapes that the streaming kernel is compiled for.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "kernels/gemm/grouped_gemm.hpp"
#include "kernels/quantize/packed_weights.hpp"

namespace moebench::kernels::streaming {

constexpr int kMostStages = 6;
constexpr int kMostClusterBlocks = 8;

template <int kWeightRows, int kTokenRows, int kStageDepth>
struct BlockShape {
  static constexpr int kRows = kWeightRows;
  static constexpr int kTokens = kTokenRows;
  static constexpr int kDepth = kStageDepth;
};

template <typename... Shapes>
struct ShapeList {
  // Calls `function` with the tactic's shape; false if that is not compiled.
  template <typename Function>
  static bool visit(const StreamingTactic& tactic, Function&& function) {
    const auto matches = [&](auto shape) {
      return shape.kRows == tactic.rows && shape.kTokens == tactic.tokens && shape.kDepth == tactic.depth;
    };
    return ((matches(Shapes{}) ? (function(Shapes{}), true) : false) || ...);
  }
};

using Compiled =
    ShapeList<BlockShape<16, 8, 256>, BlockShape<32, 8, 256>, BlockShape<32, 16, 256>, BlockShape<64, 16, 128>,
              BlockShape<64, 16, 256>, BlockShape<64, 32, 128>, BlockShape<64, 64, 128>, BlockShape<128, 64, 64>,
              BlockShape<128, 64, 128>, BlockShape<128, 8, 128>, BlockShape<32, 8, 512>>;

using CompiledFor4Bits =
    ShapeList<BlockShape<32, 8, 512>, BlockShape<32, 8, 1024>, BlockShape<64, 8, 256>, BlockShape<64, 8, 512>,
              BlockShape<128, 8, 256>, BlockShape<128, 16, 256>, BlockShape<256, 16, 128>, BlockShape<128, 32, 128>>;

// Each pack comes with its record.
MOEBENCH_HOST_DEVICE constexpr int packed_stage_bytes(int rows, int tokens, int depth) {
  const int packs = rows / PackedWeights::kPanelRows * depth / PackedWeights::kPackDepth;
  return tokens * 2 * depth + packs * (PackedWeights::kPackBytes + PackedWeights::kMostRecordBytes);
}

// With fp8, each token and each of the two weight matrices adds a scale for every 128 bytes of a row.
MOEBENCH_HOST_DEVICE constexpr int stage_bytes(int rows, int tokens, int depth, bool fp8) {
  const int scale_bytes = fp8 ? 4 * (tokens + 2) * (2 * depth / Fp8Row::kBlock) : 0;
  return (rows + tokens) * 2 * depth + round_up(scale_bytes, 128);
}

inline std::size_t ring_bytes(const GemmShape& shape, const StreamingTactic& tactic) {
  return static_cast<std::size_t>(tactic.stages) *
         (shape.format.four_bit() ? packed_stage_bytes(tactic.rows, tactic.tokens, tactic.depth)
                                  : stage_bytes(tactic.rows, tactic.tokens, tactic.depth, shape.format.fp8()));
}

// Short rows do not reach all stages.
inline std::size_t used_ring_bytes(const GemmShape& shape, StreamingTactic tactic) {
  const int steps = ceil_div(shape.k + shape.k_offset, shape.format.fp8() ? 2 * tactic.depth : tactic.depth);
  tactic.stages = std::min(steps, tactic.stages);
  return ring_bytes(shape, tactic);
}

// Whose columns of C share one scale of fp8-block.
inline int blocks_per_scale(const GemmShape& shape, const StreamingTactic& tactic) {
  return ceil_div(std::min(Fp8Row::kBlock, shape.n + shape.n_offset) * shape.matrices(), tactic.rows);
}

// A tactic with one stage is of the kernel for short rows, which takes k in steps.
constexpr int kShortRowTokens = 16;
constexpr int kShortRowStepBytes = 64;
constexpr int kShortRowSteps = 4;  // at most

constexpr StreamingTactic short_row_tactic(int rows) {
  return {rows, kShortRowTokens, kShortRowSteps * kShortRowStepBytes / 2, 1};
}
constexpr std::array kShortRowTactics{short_row_tactic(256), short_row_tactic(512), short_row_tactic(1024)};

inline bool is_for_short_rows(const StreamingTactic& tactic) {
  return std::any_of(kShortRowTactics.begin(), kShortRowTactics.end(), [&](const StreamingTactic& own) {
    return own.rows == tactic.rows && own.tokens == tactic.tokens && own.depth == tactic.depth &&
           own.stages == tactic.stages;
  });
}

MOEBENCH_HOST_DEVICE constexpr int short_row_lead(const GemmShape& shape) {
  return shape.k_offset & (kShortRowStepBytes - 1);
}
constexpr int short_row_steps(const GemmShape& shape) {
  return static_cast<int>(ceil_div(short_row_lead(shape) + shape.format.row_bytes(shape.k), kShortRowStepBytes));
}

// With 4 bits a block keeps its panels in shared memory: their packs, their records, and then the tokens.
struct ShortPackedBlock {
  static constexpr int kMostPacks = kShortRowSteps * kShortRowStepBytes / (PackedWeights::kPackDepth / 2);

  PackedWeights layout;
  int panels;

  MOEBENCH_HOST_DEVICE constexpr int records_at() const { return panels * layout.packs() * PackedWeights::kPackBytes; }
  MOEBENCH_HOST_DEVICE constexpr int tokens_at() const {
    return records_at() + panels * layout.records() * layout.record_bytes();
  }
  // An odd number of 16 bytes, so that ldmatrix meets no bank twice.
  MOEBENCH_HOST_DEVICE constexpr int token_pitch() const { return layout.input_bytes() + 16; }
};

inline std::size_t short_packed_bytes(const GemmShape& shape, const StreamingTactic& tactic) {
  const int panels = ceil_div(std::min(tactic.rows, shape.n), PackedWeights::kPanelRows);
  const ShortPackedBlock block{{shape}, panels};
  return block.tokens_at() + kShortRowTokens * block.token_pitch();
}

// For a tactic that fits.
cudaError_t launch_16_bit(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained,
                          const Launch& launch);
cudaError_t launch_4_bit(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained,
                         const Launch& launch);
cudaError_t launch_short_rows(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained,
                              const Launch& launch);
cudaError_t launch_short_4_bit(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained,
                               const Launch& launch);
cudaError_t launch_fp8(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained, const Launch& launch);

}  // namespace moebench::kernels::streaming
