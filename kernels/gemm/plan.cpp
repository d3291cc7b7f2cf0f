#include "kernels/gemm/detail/plan.hpp"

#include <algorithm>
#include <limits>

#include "kernels/common/detail/units.hpp"
#include "kernels/gemm/detail/a_rows.hpp"
#include "kernels/quantize/packed_weights.hpp"

namespace moebench::kernels {
namespace {

bool is_valid(const GroupedGemmArgs& args) {
  const ArrivingShards& arriving = args.arriving;
  const bool shards_fit = args.persistent && arriving.shards == args.offsets_per_expert && arriving.shards >= 1 &&
                          arriving.shards <= kMaxArrivingShards && (arriving.progress != nullptr || !arriving.resume);
  return args.workspace != nullptr && (arriving.tiles != nullptr ? shards_fit : arriving.arrived == nullptr);
}

// Two blocks of the portable kernel fit a multiprocessor. But the GPU spreads blocks out before it doubles them up, so
// twice as many would touch more than launch.sms of them, and leave no empty one for a kernel that delivers shards.
std::int64_t resident_blocks(const ArrivingShards& arriving, const GemmTactic& tactic, const Launch& launch) {
  const bool awaits_kernels =
      arriving.arrived != nullptr && (arriving.delivered_by_kernels || arriving.shards > arriving.peers);
  return tactic.wgmma || awaits_kernels ? launch.sms : 2 * launch.sms;
}

// All strips have one length, since the blocks of a cluster go in step.
int strip_for(const GemmPlan& plan, const Launch& launch) {
  constexpr int kLongest = 4;
  constexpr int kMostSteps = 16;
  constexpr int kLeastWaves = 6;
  const GemmShape& shape = plan.args.shape;
  const std::int64_t row_tiles = std::max(std::min(shape.rows, shape.experts), shape.rows / kGemmTileRows);
  const int steps = shape.format.four_bit() ? ceil_div(plan.steps, 2) : plan.steps;
  for (int strip = kLongest; strip > 1; --strip) {
    if (plan.column_tiles % strip == 0 && strip * steps <= kMostSteps &&
        row_tiles * (plan.column_tiles / strip) >= kLeastWaves * launch.sms) {
      return strip;
    }
  }
  return 1;
}

// The hint keeps a layer's rows in the L2 for its next kernel, which saves some microseconds. Where the rows crowd the
// L2, it slows the reading of the weights by a few percent instead, and sooner so with 16 bits.
bool evicts_weights_first(const GemmShape& shape) {
  const std::int64_t row_bytes = std::int64_t{2} * shape.rows * std::max(shape.n, shape.k);
  const std::int64_t weight_bytes = std::int64_t{2} * shape.experts * shape.weight_columns() * shape.k;
  const bool loses_little = shape.format.quantized() || weight_bytes <= 128 * kMebibyte;
  return shape.rows / shape.experts < kGemmTileRows && row_bytes <= (loses_little ? 40 : 8) * kMebibyte;
}

}  // namespace

cudaError_t plan_gemm(const GroupedGemmArgs& args, const GemmTactic& tactic, const Launch& launch, GemmPlan* plan) {
  if (!is_valid(args)) return cudaErrorInvalidValue;
  const GemmShape& shape = args.shape;
  *plan = {args, tactic};
  plan->tile_columns = shape.gated() ? tactic.width / 2 : tactic.width;
  plan->first_column = args.first_column - shape.n_offset;
  const int end_column = args.columns > 0 ? args.first_column + args.columns : shape.n;
  plan->args.c = static_cast<std::uint16_t*>(args.c) - args.first_column;
  plan->column_tiles = ceil_div(end_column - plan->first_column, plan->tile_columns);
  plan->row_bytes = a_value_bytes(shape);
  plan->first_byte = shape.format.four_bit() ? -2 * PackedWeights{shape}.lead() : -shape.k_offset;
  plan->even_tiles = shape.format.four_bit() && tactic.wgmma;
  plan->steps = ceil_div(plan->row_bytes - plan->first_byte, 2 * (tactic.wgmma ? kWgmmaDepth : kMmaDepth));
  plan->second_half = shape.gated() ? shape.n : tactic.width / 2;
  if (shape.format.four_bit()) plan->expert_scale_bytes = PackedWeights{shape}.scale_bytes();
  if (tactic.wgmma && args.persistent && args.arriving.tiles == nullptr) {
    plan->strip = strip_for(*plan, launch);
    plan->column_tiles /= plan->strip;
    if (plan->strip > 1) plan->tactic.splits = 1;
    plan->reads_weights_once = evicts_weights_first(shape);
  }

  constexpr int kStepsThatOutlastL2 = 96;
  plan->in_step = tactic.wgmma && plan->steps >= kStepsThatOutlastL2 && shape.rows / shape.experts >= 4 * kGemmTileRows;

  // In a cluster, each expert may leave one block without a tile.
  const std::int64_t most_blocks = std::int64_t{shape.most_row_tiles()} * plan->column_tiles +
                                   std::int64_t{tactic.cluster - 1} * (shape.experts + 1);
  if (most_blocks > std::numeric_limits<int>::max() / 2) return cudaErrorInvalidValue;
  const std::int64_t blocks =
      args.persistent ? std::min(resident_blocks(args.arriving, tactic, launch), most_blocks * plan->tactic.splits)
                      : most_blocks;
  plan->blocks = static_cast<unsigned>(blocks / tactic.cluster * tactic.cluster);
  return cudaSuccess;
}

}  // namespace moebench::kernels
