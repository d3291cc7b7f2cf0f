#include "kernels/gemm/grouped_gemm.hpp"

#include <algorithm>

#include "kernels/gemm/detail/a_rows.hpp"
#include "kernels/gemm/detail/family.hpp"
#include "kernels/gemm/detail/plan.hpp"
#include "kernels/quantize/quantize.hpp"

namespace moebench::kernels {
namespace {

// What every family needs.
bool has_operands(const GroupedGemmArgs& args) {
  const GemmShape& shape = args.shape;
  const bool needs_pairs = args.a_rows != RowOf::sorted || args.c_rows != RowOf::sorted || args.pair_scales != nullptr;
  return (args.type == DType::bf16 || args.type == DType::fp16) && shape.rows > 0 && shape.n > 0 && shape.k > 0 &&
         shape.experts > 0 && args.top_k > 0 && (args.sorted_pairs != nullptr || !needs_pairs) &&
         (args.dense ? shape.experts == 1 && args.arriving.tiles == nullptr : args.offsets != nullptr);
}

bool has_fp8_operands(const GroupedGemmArgs& args) {
  const GemmShape& shape = args.shape;
  const int most_offset = shape.a_row().by_block() ? Fp8Row::kBlock - 1 : 0;
  return args.weight_scales != nullptr && aligned_16(args.a) && args.a_pitch % 16 == 0 &&
         std::min(shape.n_offset, shape.k_offset) >= 0 && std::max(shape.n_offset, shape.k_offset) <= most_offset;
}

bool has_format_operands(const GroupedGemmArgs& args) {
  const GemmShape& shape = args.shape;
  if (shape.format.fp8()) return has_fp8_operands(args);
  if (shape.format.four_bit()) return args.weight_scales != nullptr && aligned_16(args.weights, args.weight_scales);
  return shape.n_offset == 0 && shape.k_offset == 0;
}

// Of C in place, once it holds 16-bit rows.
QuantizeArgs cast_of_c(const GroupedGemmArgs& args) {
  const std::int32_t* rows =
      args.dense ? nullptr : args.offsets + std::int64_t{args.shape.experts} * args.offsets_per_expert;
  return {args.type, args.shape.c_row(), args.c_scaling, args.shape.rows, rows,
          args.c,    args.c_pitch,       args.c,         args.c_pitch};
}

int written_columns(const GroupedGemmArgs& args) {
  return args.columns > 0 ? args.columns : args.shape.n;
}

bool has_c_pitch(const GroupedGemmArgs& args) {
  if (args.c_pitch_is_unit) return args.c_rows == RowOf::pair && args.c_pitch > 0;
  return args.c_pitch >= 2 * written_columns(args);
}

bool has_band(const GroupedGemmArgs& args) {
  const GemmShape& shape = args.shape;
  if (args.columns == 0) return args.first_column == 0;
  const int left = shape.n - args.first_column;
  return !shape.gated() && !args.casts_c && shape.n_offset == 0 && args.first_column >= 0 &&
         args.first_column % kBandGranule == 0 && args.columns > 0 &&
         (args.columns == left || (args.columns < left && args.columns % kBandGranule == 0));
}

// Its tiles never cross a band's end.
GemmTactic tactic_for_bands(const GemmShape& shape, const Launch& launch) {
  GemmShape whole_granules = shape;
  whole_granules.n = round_up(shape.n, kBandGranule);
  const GemmTactic tactic = choose_gemm_tactic(whole_granules, launch);
  return kBandGranule % tactic.width != 0 || gemm_tactic_unfit(tactic, shape, launch) ? GemmTactic{} : tactic;
}

GroupedGemmArgs with_pitches(GroupedGemmArgs args) {
  if (args.a_pitch == 0) args.a_pitch = a_row_bytes(args.shape);
  if (args.c_pitch == 0) args.c_pitch = args.casts_c ? args.shape.c_row().wide_pitch() : 2 * written_columns(args);
  return args;
}

bool is_valid(const GroupedGemmArgs& args) {
  const GemmShape& shape = args.shape;
  return has_operands(args) && args.a_pitch >= a_row_bytes(shape) && has_c_pitch(args) && has_band(args) &&
         args.a_pitch % 2 == 0 && args.c_pitch % 2 == 0 && has_format_operands(args) &&
         (!args.casts_c ||
          (args.c_rows == RowOf::sorted && args.arriving.progress == nullptr && cast_of_c(args).valid()));
}

}  // namespace

std::size_t grouped_gemm_workspace_bytes() {
  static_assert(sizeof(GemmWorkspace) < 64'000'000);
  return sizeof(GemmWorkspace);
}

GemmTactic gemm_tactic_as_run(GemmTactic tactic, const GroupedGemmArgs& args) {
  if (!family_of(tactic).accepts(args)) return {};
  if (!args.persistent) tactic.splits = 1;  // one block for each tile leaves no last wave to share
  return tactic;
}

ExpertTactic expert_tactic_as_run(const ExpertTactic& tactic, const GroupedGemmArgs& args, const Launch& launch) {
  const auto* tiled = std::get_if<GemmTactic>(&tactic);
  if (args.columns > 0 && (tiled == nullptr || kBandGranule % tiled->width != 0)) {
    return gemm_tactic_as_run(tactic_for_bands(args.shape, launch), args);
  }
  if (tiled != nullptr) return gemm_tactic_as_run(*tiled, args);
  if (!family_of(tactic).accepts(args)) return gemm_tactic_as_run(choose_gemm_tactic(args.shape, launch), args);
  return family_of(tactic).as_run(tactic, with_pitches(args));
}

bool streams(const GroupedGemmArgs& args, const ExpertTactic& tactic) {
  return streaming_family().owns(tactic) && streaming_family().accepts(args) && args.shape.rows > 0 &&
         args.shape.experts > 0;
}

bool casts_in_epilogue(const GemmShape& shape, const ExpertTactic& tactic, const Launch& launch) {
  return family_of(tactic).casts(tactic, shape, launch);
}

cudaError_t expert_gemm(const GroupedGemmArgs& given, const ExpertTactic& tactic, bool chained, const Launch& launch) {
  GroupedGemmArgs args = with_pitches(given);
  if (args.shape.rows == 0 || args.shape.experts == 0) return cudaSuccess;
  if (!is_valid(args)) return cudaErrorInvalidValue;
  const ExpertTactic used = expert_tactic_as_run(tactic, given, launch);
  // A tiled tactic must fit even where another runs in its place.
  const ExpertTactic& checked = std::holds_alternative<GemmTactic>(tactic) ? tactic : used;
  if (expert_tactic_unfit(checked, args.shape, launch)) return cudaErrorInvalidValue;
  if (!args.casts_c || casts_in_epilogue(args.shape, used, launch)) {
    return family_of(used).run(args, used, chained, launch);
  }
  args.casts_c = false;
  const cudaError_t error = family_of(used).run(args, used, chained, launch);
  return error == cudaSuccess ? quantize(cast_of_c(args), launch) : error;
}

cudaError_t streaming_gemm(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained,
                           const Launch& launch) {
  return streaming_family().accepts(args) ? expert_gemm(args, tactic, chained, launch) : cudaErrorInvalidValue;
}

}  // namespace moebench::kernels
