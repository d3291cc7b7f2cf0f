// The summing GEMM as its kernel sees it, and the layout of its shared memory.
#pragma once

#include <cstdint>

#include "kernels/moe/detail/row_chunks.hpp"
#include "kernels/moe/summing_gemm.hpp"

namespace moebench::kernels {

constexpr int kSummingBand = 64;  // columns; a row of a band is one line of the L2
constexpr int kBoxBytes = 128;    // along k: a row of wgmma's swizzle, and with fp8 a block of scales
constexpr int kMostBoxes = 4;
constexpr int kSlabBoxBytes = kSummingBand * kBoxBytes;
constexpr int kMostSlabs = 4;
constexpr int kBandRing = 4;
constexpr int kChoicesAtOnce = 8;  // of a token, whose rows a lane loads together
constexpr int kTokensOfWarp = 4;

// A slab is one expert's weights for one band. This comes with it.
struct alignas(16) SlabScales {
  float boxes[kMostBoxes];  // fp8; with 4 bits, the first is the matrix's factor
  float columns[kSummingBand];
  std::uint16_t bias[kSummingBand];
};

// A chunk of rows, the bands that the block computes of it, and its experts among those that have rows.
struct ChunkWork {
  int first_row;
  int end_row;
  int first_band;
  int end_band;
  int first_expert;
  int end_expert;
};

struct SummingControl {
  SlabScales scales[kMostSlabs];
  std::uint64_t slab_full[kMostSlabs];
  std::uint64_t slab_free[kMostSlabs];
  std::uint64_t band_stored[kBandRing];  // by this block
  std::uint64_t band_ready[kBandRing];   // stored by all blocks
  std::uint64_t band_summed[kBandRing];  // by this block
  int works;                             // the last is the chunk that the block keeps; it may be empty
};

struct SummingLayout {
  RowChunks chunks;
  int boxes = 0;
  int lead = 0;  // bytes of zeros before a row's values
  int slabs = 0;
  int choices = 0;  // of a token, with padding
  // Where the parts of shared memory start. The chunk comes first, as [boxes, capacity] swizzled rows.
  int slabs_at = 0;       // [slabs, boxes, kSummingBand] swizzled rows
  int row_scales_at = 0;  // [boxes, capacity], with fp8
  int control_at = 0;
  int slots_at = 0;    // [the block's tokens, choices]
  int weights_at = 0;  // the same
  int ends_at = 0;     // of the experts that have rows
  int experts_at = 0;  // their numbers
  int works_at = 0;
  int bytes = 0;
};

struct SummingPlan {
  GroupedGemmArgs gemm;
  WeightedSumArgs sum;
  SummingLayout layout;
  int bands = 0;
  int lag = 0;  // how many bands may be stored and not yet summed

  // C is [bands, rows] lines.
  MOEBENCH_HOST_DEVICE char* band(int index) const {
    return static_cast<char*>(gemm.c) + std::int64_t{index} * gemm.shape.rows * 2 * kSummingBand;
  }
};

cudaError_t launch_summing_kernel(const SummingPlan& plan, const Launch& launch);

}  // namespace moebench::kernels
