#include "kernels/moe/summing_gemm.hpp"

#include <algorithm>
#include <optional>

#include "kernels/common/detail/units.hpp"
#include "kernels/gemm/detail/a_rows.hpp"
#include "kernels/gemm/detail/plan.hpp"
#include "kernels/moe/detail/summing_plan.hpp"
#include "kernels/quantize/packed_weights.hpp"

namespace moebench::kernels {
namespace {

constexpr int kMostRows = 1 << 22;
constexpr int kMostExperts = 4096;
constexpr int kMostChoices = 32;

bool has_format(const GemmShape& shape) {
  if (shape.format.four_bit()) return PackedWeights{shape}.valid();
  const int most_offset = shape.format.fp8() && shape.a_row().by_block() ? Fp8Row::kBlock - 1 : 0;
  return shape.order == WeightOrder::nk && shape.n_offset == 0 && shape.k_offset >= 0 && shape.k_offset <= most_offset;
}

// Each band counts its blocks in a tile's counters of the GEMM's workspace.
bool has_sizes(const GemmShape& shape, int top_k) {
  const auto within = [](int value, int most) { return value >= 1 && value <= most; };
  return within(shape.rows, kMostRows) && within(shape.experts, kMostExperts) && within(top_k, kMostChoices) &&
         within(shape.k, kMostBoxes * kBoxBytes) && within(shape.n, kPartialTiles * kSummingBand) &&
         shape.n % kSummingBand == 0 && shape.rows % top_k == 0;
}

// In rows, each of which moves two lines: the one that is stored and the one that is added. 4-bit weights move fewer
// bytes but take time to expand. The largest slabs cost more than their bytes where they alternate with rows from HBM,
// since only two of them fit.
int weight_cost(const SummingLayout& layout, const GemmShape& shape) {
  const int by_bytes = layout.boxes * kSummingBand / 2;
  if (shape.format.four_bit()) return by_bytes * 3 / 4;
  const bool keeps_all = shape.rows <= layout.chunks.capacity * layout.chunks.blocks;
  return layout.boxes == kMostBoxes && !keeps_all ? by_bytes * 3 / 2 : by_bytes;
}

// Places the parts after a chunk of `capacity` rows.
void lay_out(SummingLayout& layout, int capacity, const GemmShape& shape, int top_k) {
  const int blocks = layout.chunks.blocks;
  layout.chunks.capacity = capacity;
  layout.chunks.weight_cost = weight_cost(layout, shape);
  layout.bytes = layout.boxes * capacity * kBoxBytes;
  const auto take = [&](std::size_t bytes) {
    const int start = layout.bytes;
    layout.bytes += static_cast<int>(round_up(bytes, sizeof(int) * kChoicesAtOnce));
    return start;
  };
  const int choices = round_up(ceil_div(shape.rows / top_k, blocks), kTokensOfWarp) * layout.choices;
  layout.slabs_at = take(std::size_t{kSlabBoxBytes} * layout.boxes * layout.slabs);
  layout.row_scales_at = take(shape.format.fp8() ? sizeof(float) * layout.boxes * capacity : 0);
  layout.control_at = take(sizeof(SummingControl));
  layout.slots_at = take(sizeof(int) * choices);
  layout.weights_at = take(sizeof(float) * choices);
  layout.ends_at = take(sizeof(int) * shape.experts);
  layout.experts_at = take(sizeof(int) * shape.experts);
  // A chunk costs at least one expert's weights. A block has parts of two more, and the one that it keeps.
  const int slabs = shape.experts + layout.chunks.most(shape.rows, shape.experts);
  layout.works_at = take(sizeof(ChunkWork) * (ceil_div(shape.rows / layout.chunks.weight_cost + slabs, blocks) + 3));
}

// Of the kept rows. An H100's L2 holds more than this, but a line that is read from its far half takes room in both.
int bands_in_l2(const SummingLayout& layout, const GemmShape& shape) {
  constexpr std::int64_t kRoom = 34 * kMebibyte;
  const int band_bytes = std::min(shape.rows, layout.chunks.capacity * layout.chunks.blocks) * 2 * kSummingBand;
  return std::clamp(static_cast<int>(kRoom / band_bytes), 2, kBandRing);
}

// Nothing if the kernel cannot run the shape.
std::optional<SummingLayout> summing_layout(const GemmShape& shape, int top_k, const Launch& launch) {
  if (!launch.allows_wgmma() || launch.sms < 1 || shape.activation != GemmActivation::none ||
      !has_sizes(shape, top_k) || !has_format(shape)) {
    return std::nullopt;
  }
  SummingLayout layout;
  layout.lead = shape.format.four_bit() ? 2 * PackedWeights{shape}.lead() : shape.k_offset;
  layout.boxes = ceil_div(layout.lead + a_value_bytes(shape), kBoxBytes);
  if ((layout.lead | a_value_bytes(shape)) % 16 != 0 || layout.boxes > kMostBoxes) return std::nullopt;
  layout.slabs = std::max(kMostSlabs + 1 - layout.boxes, 2);
  layout.choices = round_up(top_k, kChoicesAtOnce);
  layout.chunks.blocks = launch.sms;

  constexpr int kRowGranule = 8;  // of the swizzle
  constexpr int kLeastRows = 64;
  const auto shared_bytes = static_cast<int>(launch.max_shared_bytes);
  for (int rows = shared_bytes / (layout.boxes * kBoxBytes) / kRowGranule * kRowGranule; rows >= kLeastRows;
       rows -= kRowGranule) {
    lay_out(layout, rows, shape, top_k);
    // The offsets and the cuts lie in the chunk's place until the block knows its work.
    const std::size_t planning = sizeof(int) * (shape.experts + 2 * layout.chunks.most(shape.rows, shape.experts) + 2);
    if (layout.bytes <= shared_bytes && planning <= static_cast<std::size_t>(layout.slabs_at)) return layout;
  }
  return std::nullopt;
}

bool has_operands(const SummingGemmArgs& args) {
  const GroupedGemmArgs& gemm = args.gemm;
  const WeightedSumArgs& sum = args.sum;
  const GemmShape& shape = gemm.shape;
  const bool plain_gemm = gemm.a_rows == RowOf::sorted && gemm.c_rows == RowOf::sorted && gemm.offsets != nullptr &&
                          gemm.offsets_per_expert == 1 && gemm.pair_scales == nullptr && gemm.columns == 0 &&
                          !gemm.casts_c && gemm.arriving.tiles == nullptr && gemm.workspace != nullptr;
  const bool its_sum = sum.dtype == gemm.type && sum.hidden == shape.n && sum.tokens * sum.top_k == shape.rows &&
                       sum.slots != nullptr && sum.out_columns == 0 && sum.addend_columns == 0;
  const bool aligned = aligned_16(gemm.a, gemm.weights, gemm.bias, sum.out, sum.addend) && gemm.a_pitch % 16 == 0 &&
                       reinterpret_cast<std::uintptr_t>(gemm.c) % kBoxBytes == 0 &&
                       (!shape.format.four_bit() || aligned_16(gemm.weight_scales));
  return plain_gemm && its_sum && aligned && (!shape.format.quantized() || gemm.weight_scales != nullptr);
}

}  // namespace

bool summing_gemm_fits(const GemmShape& shape, int top_k, const Launch& launch) {
  return summing_layout(shape, top_k, launch).has_value();
}

// It saves a trip through HBM for each kept row, and loses time on each slab and on the rows that it cannot keep.
// Longer rows make both worse. Two kernels are as good while the L2 holds most of their rows, and for a token with few
// rows.
bool summing_gemm_pays(const GemmShape& shape, int top_k, const Launch& launch) {
  constexpr int kLeastChoices = 4;
  constexpr std::int64_t kLeastBytesOfBox = 32 * kMebibyte;  // of C
  constexpr int kLeastRowsOfBox = 32;                        // of the mean expert, with 4 bits
  const std::int64_t bytes = std::int64_t{2} * shape.rows * shape.n;
  if (top_k < kLeastChoices || bytes < 2 * kLeastBytesOfBox) return false;
  const std::optional<SummingLayout> layout = summing_layout(shape, top_k, launch);
  if (!layout) return false;
  const bool packed = shape.format.four_bit();
  const double least_kept = packed ? 0.2 : layout->boxes <= 2 ? 0.4 : 0.57;  // of the rows
  return bytes >= kLeastBytesOfBox * layout->boxes &&
         (!packed || shape.rows >= kLeastRowsOfBox * layout->boxes * shape.experts) &&
         layout->chunks.capacity * layout->chunks.blocks >= least_kept * shape.rows;
}

bool summing_gemm_accepts(const SummingGemmArgs& args, const Launch& launch) {
  return has_operands(args) && summing_gemm_fits(args.gemm.shape, args.sum.top_k, launch);
}

cudaError_t summing_gemm(const SummingGemmArgs& args, const Launch& launch) {
  const GemmShape& shape = args.gemm.shape;
  const std::optional<SummingLayout> layout = summing_layout(shape, args.sum.top_k, launch);
  if (!layout || !has_operands(args)) return cudaErrorInvalidValue;
  SummingPlan plan{args.gemm, args.sum, *layout, shape.n / kSummingBand, bands_in_l2(*layout, shape)};
  if (plan.gemm.a_pitch == 0) plan.gemm.a_pitch = a_row_bytes(shape);
  return launch_summing_kernel(plan, launch);
}

}  // namespace moebench::kernels
