// A grouped GEMM as its kernels see it, and the layout of its workspace.
#pragma once

#include <cstddef>

#include "kernels/gemm/grouped_gemm.hpp"

namespace moebench::kernels {

constexpr int kMaxGemmStages = 8;
constexpr int kMaxGemmSplits = 16;
constexpr int kMaxGemmWidth = 256;
constexpr int kRowsPerWarp = 16;  // of the accumulators that one warp holds in one piece
constexpr int kSlabsPerTile = kGemmTileRows / kRowsPerWarp;
constexpr int kPartialTiles = 448;

constexpr int kWgmmaDepth = 64;              // 16-bit values of k in a stage: one 128-byte swizzle row
constexpr int kWgmmaFixedBytes = 23 * 1024;  // of shared memory, before the stages
constexpr int kFp8Width = 256;               // the fp8 kernel's only one
constexpr int kMaxFp8Stages = 4;
constexpr int kFp8ScaleBytes = 12 * 1024;            // of shared memory, after the stages
constexpr int kPackedWidth = 256;                    // the 4-bit kernel's only one
constexpr int kPackedStageWidth = kPackedWidth / 4;  // of 16-bit weights that take as many bytes
constexpr int kPackedRowGranule = 16;                // its tiles cost by multiples of so many rows
constexpr int kPackedBoxesOfA = 3;                   // of which it makes up a tile's rows
constexpr int kPacksPerStep = 2;
constexpr int kMmaWidth = 128;
constexpr int kMmaDepth = 32;
constexpr int kMmaStages = 3;

MOEBENCH_HOST_DEVICE constexpr int wgmma_stage_bytes(int width) {
  return (kGemmTileRows + width) * kWgmmaDepth * 2;
}
constexpr std::size_t wgmma_shared_bytes(const GemmTactic& tactic) {
  return kWgmmaFixedBytes + static_cast<std::size_t>(tactic.stages) * wgmma_stage_bytes(tactic.width);
}
constexpr std::size_t wgmma_shared_bytes(GemmTactic tactic, const WeightFormat& format) {
  if (format.four_bit()) tactic.width = kPackedStageWidth;
  return wgmma_shared_bytes(tactic) + (format.fp8() ? kFp8ScaleBytes : 0);
}

// Every counter is back at zero when a GEMM ends.
struct GemmWorkspace {
  // Of 16 rows of a tile that is split along k: how many of its pieces are done, and how many have stored their sums.
  struct SplitKCounters {
    unsigned tickets;
    unsigned written;
  };
  using Meeting = SplitKCounters;  // deprecated, as is `meetings`
  // While A arrives: the complement of the shards that a pass lacks, and its counter of units.
  struct Pass {
    unsigned long long present;
    unsigned next_unit;
  };

  unsigned next_unit;
  unsigned finished_clusters;
  Pass passes[kMaxArrivingShards];
  union {
    alignas(256) SplitKCounters split_k[kPartialTiles][kSlabsPerTile];
    SplitKCounters meetings[kPartialTiles][kSlabsPerTile];
  };
  alignas(256) float partials[kPartialTiles][kSlabsPerTile][kRowsPerWarp * kMaxGemmWidth];
};

struct GemmPlan {
  GroupedGemmArgs args;
  GemmTactic tactic;
  int tile_columns = 0;  // of C: half the width when gated
  int column_tiles = 0;
  int steps = 0;        // along k
  int second_half = 0;  // from a tile's first weight column to that of its second half, which is the gate if any
  unsigned blocks = 0;
  // The loaders move bytes, whatever they stand for. Steps begin with a block of scales, so k = 0 may lie inside the
  // first.
  int row_bytes = 0;        // of A's values, and of weights that are not packed
  int first_byte = 0;       // of the first step; 0 or below
  bool even_tiles = false;  // an expert's rows are dealt evenly to its row tiles, in multiples of kPackedRowGranule
  // Short tiles would wait for the schedule. So it deals out strips of neighbouring tiles, which `column_tiles` counts.
  int strip = 1;
  bool reads_weights_once = false;      // so they need not stay in the L2
  std::int64_t expert_scale_bytes = 0;  // of 4-bit weights
  int first_column = 0;                 // of the first tile; args.c is where column 0 would lie
  bool in_step = false;                 // clusters start the tiles of a wave together

  MOEBENCH_HOST_DEVICE GemmWorkspace* workspace() const { return static_cast<GemmWorkspace*>(args.workspace); }
};

// Checks the arguments and lays out the grid. Returns cudaErrorInvalidValue for what the tiled kernels cannot run.
cudaError_t plan_gemm(const GroupedGemmArgs& args, const GemmTactic& tactic, const Launch& launch, GemmPlan* plan);

cudaError_t launch_mma_gemm(const GemmPlan& plan, const Launch& launch);
cudaError_t launch_wgmma_gemm_bf16(const GemmPlan& plan, const Launch& launch);
cudaError_t launch_wgmma_gemm_fp16(const GemmPlan& plan, const Launch& launch);
cudaError_t launch_wgmma_gemm_fp8(const GemmPlan& plan, const Launch& launch);
cudaError_t launch_wgmma_gemm_4_bit_bf16(const GemmPlan& plan, const Launch& launch);
cudaError_t launch_wgmma_gemm_4_bit_fp16(const GemmPlan& plan, const Launch& launch);

}  // namespace moebench::kernels
