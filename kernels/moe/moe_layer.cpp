#include "kernels/moe/moe_layer.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/common/detail/units.hpp"
#include "kernels/moe/gemv_experts.hpp"
#include "kernels/moe/summing_gemm.hpp"
#include "kernels/moe/weighted_sum.hpp"
#include "kernels/quantize/packed_weights.hpp"

namespace moebench::kernels {
namespace {

template <typename T>
T* part(const MoeArgs& args, std::size_t MoeWorkspace::*start) {
  return static_cast<T*>(static_cast<void*>(static_cast<char*>(args.workspace) + moe_workspace(args.shape).*start));
}

bool is_valid(const MoeShape& shape) {
  return shape.tokens >= 0 && shape.hidden >= 1 && shape.intermediate >= 1 && shape.experts >= 0 && shape.top_k >= 1 &&
         std::int64_t{shape.tokens} * shape.top_k <= kMaxSortedPairs;
}

SortPairsArgs sort_args(const RoutedTokens& routed, const MoeArgs& args) {
  return {.ids = routed.ids,
          .tokens = args.shape.tokens,
          .top_k = args.shape.top_k,
          .valid_tokens = routed.valid_tokens,
          .experts = args.shape.experts,
          .offsets = part<std::int32_t>(args, &MoeWorkspace::offsets),
          .sorted_pairs = part<std::int32_t>(args, &MoeWorkspace::sorted_pairs),
          .slots = part<std::int32_t>(args, &MoeWorkspace::slots),
          .workspace = part<void>(args, &MoeWorkspace::sort)};
}

// With no rows if there is nothing to cast. The fp8 rows are dead before the second GEMM writes over them.
QuantizeArgs cast_of_x(const RoutedTokens& routed, const MoeArgs& args) {
  if (!args.shape.format.fp8() || args.fp8_x_pitch != 0) return {};
  const Fp8Row row = args.shape.first_gemm().a_row();
  return {args.type,           row,    args.x_scaling,        args.shape.tokens,
          routed.valid_tokens, args.x, 2 * args.shape.hidden, part<void>(args, &MoeWorkspace::expert_rows),
          row.wide_pitch()};
}

GroupedGemmArgs first_gemm_args(const RoutedTokens& routed, const MoeArgs& args) {
  const QuantizeArgs cast = cast_of_x(routed, args);
  return {.type = args.type,
          .shape = args.shape.first_gemm(),
          .a = cast.rows > 0 ? cast.output : args.x,
          .weights = args.first_weights,
          .c = part<void>(args, &MoeWorkspace::intermediate),
          .offsets = part<std::int32_t>(args, &MoeWorkspace::offsets),
          .sorted_pairs = part<std::int32_t>(args, &MoeWorkspace::sorted_pairs),
          .top_k = args.shape.top_k,
          .a_rows = RowOf::token,
          .c_rows = RowOf::sorted,
          .pair_scales = args.weights_scale_input ? routed.weights : nullptr,
          .workspace = part<void>(args, &MoeWorkspace::gemm),
          .weight_scales = args.first_scales,
          .a_pitch = cast.rows > 0 ? cast.output_pitch : args.fp8_x_pitch,
          .casts_c = args.shape.format.fp8(),
          .c_scaling = args.intermediate_scaling,
          .bias = args.first_bias};
}

GroupedGemmArgs second_gemm_args(const GroupedGemmArgs& first, const MoeArgs& args) {
  GroupedGemmArgs second = first;
  second.shape = args.shape.second_gemm();
  second.a = first.c;
  second.a_pitch = first.casts_c ? first.shape.c_row().wide_pitch() : 0;
  second.a_rows = RowOf::sorted;
  second.weights = args.second_weights;
  second.weight_scales = args.second_scales;
  second.c = part<void>(args, &MoeWorkspace::expert_rows);
  second.casts_c = false;
  second.pair_scales = nullptr;
  second.bias = args.second_bias;
  return second;
}

// Nothing if the GEMMs are to run.
std::optional<GemvExpertsArgs> gemv_args(const RoutedTokens& routed, const MoeArgs& args) {
  GemvExpertsArgs gemv{.first = first_gemm_args(routed, args),
                       .second = {},
                       .tokens = args.shape.tokens,
                       .ids = routed.ids,
                       .output_weights = args.weights_scale_input ? nullptr : routed.weights,
                       .valid_tokens = routed.valid_tokens,
                       .addend = args.addend,
                       .addend_weights = args.addend_weights};
  if (!args.shape.format.fp8()) gemv.first.a_pitch = 2 * args.shape.hidden;
  gemv.second = second_gemm_args(gemv.first, args);
  gemv.second.c = args.y;
  return args.tactics.gemv && args.bands == nullptr && gemv_experts_accept(gemv) ? std::optional(gemv) : std::nullopt;
}

struct DenseGemms {
  GroupedGemmArgs first;
  GroupedGemmArgs second;
};

DenseGemms dense_gemms(const MoeArgs& args, bool beside) {
  GroupedGemmArgs first = first_gemm_args({}, args);
  first.sorted_pairs = nullptr;
  first.a_rows = RowOf::sorted;
  first.dense = true;
  first.beside = beside;
  GroupedGemmArgs second = second_gemm_args(first, args);
  second.c = args.y;
  return {first, second};
}

bool is_valid_dense(const MoeArgs& args) {
  return is_valid(args.shape) && args.shape.experts == 1 && args.shape.top_k == 1 && args.addend == nullptr &&
         args.bands == nullptr;
}

cudaError_t cast_if_needed(const QuantizeArgs& cast, const Launch& launch) {
  return cast.rows > 0 ? quantize(cast, launch) : cudaSuccess;
}

// The bands share the memory of the experts' rows.
cudaError_t run_bands(GroupedGemmArgs gemm, WeightedSumArgs sum, const MoeArgs& args, const Launch& launch) {
  MoeBands& bands = *args.bands;
  const int hidden = args.shape.hidden;
  const Launch gemm_launch = bands.gemm_launch();
  ExpertTactic tactic = args.tactics.second;
  if (expert_tactic_unfit(tactic, gemm.shape, gemm_launch)) tactic = choose_gemm_tactic(gemm.shape, gemm_launch);
  if (bands.columns() < 1) return cudaErrorInvalidValue;
  for (int band = 0, first = 0; first < hidden; ++band, first += bands.columns()) {
    sum.hidden = std::min(bands.columns(), hidden - first);
    gemm.first_column = first;
    gemm.columns = sum.hidden < hidden ? sum.hidden : 0;
    sum.chained = streams(gemm, tactic);
    sum.out = bands.place(band).rows;
    sum.out_columns = bands.place(band).columns;
    sum.addend = args.addend == nullptr ? nullptr : static_cast<const std::uint16_t*>(args.addend) + first;
    sum.addend_columns = hidden;
    cudaError_t error = expert_gemm(gemm, tactic, false, gemm_launch);
    if (error == cudaSuccess) error = weighted_sum(sum, launch);
    if (error != cudaSuccess) return error;
    bands.enqueued(band);
  }
  return cudaSuccess;
}

// Where every token has exactly one expert there is nothing to add up, and the second GEMM writes y. `shared` may be
// null.
cudaError_t run_sorted(const RoutedTokens& routed, const MoeArgs& args, bool one_expert_each, const MoeArgs* shared,
                       const Launch& launch) {
  const GroupedGemmArgs first = first_gemm_args(routed, args);
  GroupedGemmArgs second = second_gemm_args(first, args);
  const WeightedSumArgs sum{.dtype = args.type,
                            .rows = second.c,
                            .weights = args.weights_scale_input ? nullptr : routed.weights,
                            .slots = part<std::int32_t>(args, &MoeWorkspace::slots),
                            .valid_tokens = routed.valid_tokens,
                            .out = args.y,
                            .tokens = args.shape.tokens,
                            .top_k = args.shape.top_k,
                            .hidden = args.shape.hidden,
                            .chained = streams(second, args.tactics.second),
                            .addend = args.addend,
                            .addend_weights = args.addend_weights,
                            .consumes_rows = true};
  if (args.bands != nullptr) {
    const cudaError_t error = expert_gemm(first, args.tactics.first, false, launch);
    return error == cudaSuccess ? run_bands(second, sum, args, launch) : error;
  }
  // A pair's scale would miss the bias.
  const bool sums = !one_expert_each || sum.addend != nullptr || (second.bias != nullptr && sum.weights != nullptr);
  if (!sums) {
    second.c = args.y;
    second.c_rows = RowOf::token;
    second.pair_scales = sum.weights;
  }
  DenseGemms dense = shared != nullptr ? dense_gemms(*shared, true) : DenseGemms{};
  cudaError_t error = cudaSuccess;
  const auto run = [&](const GroupedGemmArgs& gemm, const ExpertTactic& tactic, bool chained) {
    if (error == cudaSuccess) error = expert_gemm(gemm, tactic, chained, launch);
  };
  run(first, args.tactics.first, false);
  if (shared != nullptr) run(dense.first, shared->tactics.first, false);
  if (args.tactics.summing && sums && summing_gemm_accepts({second, sum}, launch)) {
    dense.second.beside = false;
    if (shared != nullptr) run(dense.second, shared->tactics.second, false);
    return error == cudaSuccess ? summing_gemm({second, sum}, launch) : error;
  }
  run(second, args.tactics.second, shared == nullptr && streams(first, args.tactics.first));
  if (shared != nullptr) run(dense.second, shared->tactics.second, false);
  return error == cudaSuccess && sums ? weighted_sum(sum, launch) : error;
}

// The weights of the experts from `first` on.
RouterGemm::Span weights_from(int first, const GemmShape& shape, const void* weights) {
  const std::int64_t each = shape.format.four_bit() ? PackedWeights{shape}.value_bytes()
                                                    : shape.weight_columns() * shape.format.row_bytes(shape.k);
  return {static_cast<const char*>(weights) + first * each, static_cast<std::size_t>((shape.experts - first) * each)};
}

cudaError_t route_and_run(RouteArgs router, const MoeArgs& args, const MoeArgs* shared, const Launch& launch) {
  if (!is_valid(args.shape) || router.experts + router.shared_experts != args.shape.experts)
    return cudaErrorInvalidValue;
  const MoeArgs& with_shared = shared != nullptr ? *shared : args;
  const int first_shared = shared != nullptr ? 0 : router.experts;
  router.gemm.read_later[0] = weights_from(first_shared, with_shared.shape.first_gemm(), with_shared.first_weights);
  router.gemm.read_later[1] = weights_from(first_shared, with_shared.shape.second_gemm(), with_shared.second_weights);
  const RoutedTokens routed{router.ids, router.weights};
  // The router's launch makes one of the two casts.
  QuantizeArgs cast = cast_of_x(routed, args);
  QuantizeArgs other_cast = shared != nullptr ? cast_of_x({}, *shared) : QuantizeArgs{};
  if (cast.rows == 0) std::swap(cast, other_cast);
  cudaError_t error = cast_if_needed(other_cast, launch);
  if (const auto gemv = shared == nullptr ? gemv_args(routed, args) : std::nullopt) {
    if (router.tokens != args.shape.tokens || router.choices() != args.shape.top_k) return cudaErrorInvalidValue;
    error = route_and_cast(router, cast, launch);
    return error == cudaSuccess ? gemv_experts(*gemv, launch) : error;
  }
  if (error == cudaSuccess) error = route_and_sort(router, sort_args(routed, args), cast, launch);
  if (error != cudaSuccess) return error;
  return run_sorted(routed, args, args.shape.top_k == 1 && aligned_16(args.y), shared, launch);
}

}  // namespace

MoeTactics choose_moe_tactics(const MoeShape& shape, int expected_pairs, const Launch& launch) {
  const auto choose = [&](GemmShape gemm) {
    gemm.rows = expected_pairs;
    return choose_expert_tactic(gemm, launch);
  };
  return {choose(shape.first_gemm()), choose(shape.second_gemm())};
}

// The matrix-vector kernels save some microseconds, but read long weights a little more slowly than the streaming GEMM,
// and read an expert again for each of its tokens. They fall behind sooner on rows that end inside a step, and on large
// experts of 4 bits.
bool suits_gemv(const MoeShape& shape, int expected_pairs) {
  constexpr int kMostPairs = 64;
  const GemmShape first = shape.first_gemm();
  const GemmShape second = shape.second_gemm();
  const int pairs = shape.tokens * shape.top_k;
  const std::int64_t expert_bytes = shape.format.expert_bytes(shape.hidden, shape.intermediate, first.gated());
  const bool keeps_up = shape.format.four_bit() ? expert_bytes <= 8 * kMebibyte
                                                : gemv_has_whole_steps(first) && gemv_has_whole_steps(second);
  return pairs == expected_pairs && pairs <= kMostPairs && (shape.tokens == 1 || 2 * pairs <= shape.experts) &&
         pairs * expert_bytes <= (keeps_up ? 192 : 64) * kMebibyte && gemv_experts_fit(first, second, shape.top_k);
}

bool suits_summing(const MoeShape& shape, int expected_pairs, const Launch& launch) {
  return shape.tokens * shape.top_k == expected_pairs && summing_gemm_pays(shape.second_gemm(), shape.top_k, launch);
}

MoeWorkspace moe_workspace(const MoeShape& shape) {
  return banded_moe_workspace(shape, shape.hidden);
}

MoeWorkspace banded_moe_workspace(const MoeShape& shape, int band) {
  constexpr std::size_t kAlignment = 256;
  constexpr std::size_t kElementBytes = 2;
  const std::size_t pairs = static_cast<std::size_t>(shape.tokens) * shape.top_k;
  MoeWorkspace layout;
  const auto take = [&](std::size_t bytes) {
    const std::size_t start = layout.bytes;
    layout.bytes += round_up(bytes, kAlignment);
    return start;
  };
  layout.gemm = take(grouped_gemm_workspace_bytes());
  layout.sort = take(sort_pairs_workspace_bytes(shape.experts));
  layout.offsets = take((shape.experts + 1) * sizeof(std::int32_t));
  layout.sorted_pairs = take(pairs * sizeof(std::int32_t));
  layout.slots = take(pairs * sizeof(std::int32_t));
  // fp8 needs no more than 16 bits do, but for the padding of rows that are no multiple of 16 bytes.
  const GemmShape first = shape.first_gemm();
  const bool fp8 = shape.format.fp8();
  const std::size_t cast_x = fp8 ? static_cast<std::size_t>(shape.tokens) * first.a_row().wide_pitch() : 0;
  layout.intermediate = take(pairs * (fp8 ? first.c_row().wide_pitch() : shape.intermediate * kElementBytes));
  layout.expert_rows = take(std::max(pairs * std::min(band, shape.hidden) * kElementBytes, cast_x));
  return layout;
}

cudaError_t moe_layer(const RouteArgs& router, const MoeArgs& args, const Launch& launch) {
  return route_and_run(router, args, nullptr, launch);
}

cudaError_t moe_layer(const RouteArgs& router, const MoeArgs& args, const MoeArgs& shared, const Launch& launch) {
  if (!is_valid_dense(shared) || shared.shape.tokens != args.shape.tokens) return cudaErrorInvalidValue;
  if (args.bands == nullptr) return route_and_run(router, args, &shared, launch);
  const cudaError_t error = dense_mlp(shared, launch);
  return error == cudaSuccess ? moe_layer(router, args, launch) : error;
}

cudaError_t dense_mlp(const MoeArgs& args, const Launch& launch) {
  if (!is_valid_dense(args)) return cudaErrorInvalidValue;
  const DenseGemms gemms = dense_gemms(args, false);
  cudaError_t error = cast_if_needed(cast_of_x({}, args), launch);
  if (error == cudaSuccess) error = expert_gemm(gemms.first, args.tactics.first, false, launch);
  if (error != cudaSuccess) return error;
  return expert_gemm(gemms.second, args.tactics.second, streams(gemms.first, args.tactics.first), launch);
}

cudaError_t moe_experts(const RoutedTokens& routed, const MoeArgs& args, const Launch& launch) {
  if (!is_valid(args.shape)) return cudaErrorInvalidValue;
  cudaError_t error = cast_if_needed(cast_of_x(routed, args), launch);
  if (error != cudaSuccess) return error;
  if (const auto gemv = gemv_args(routed, args)) return gemv_experts(*gemv, launch);
  error = sort_pairs(sort_args(routed, args), launch);
  return error == cudaSuccess ? run_sorted(routed, args, false, nullptr, launch) : error;
}

cudaError_t moe_listed_experts(const RowLists& lists, const MoeArgs& args, const Launch& launch) {
  if (!is_valid(args.shape) || args.weights_scale_input || args.addend != nullptr || args.bands != nullptr ||
      cast_of_x({}, args).rows > 0) {
    return cudaErrorInvalidValue;
  }
  GroupedGemmArgs first = first_gemm_args({}, args);
  first.offsets = lists.offsets;
  first.sorted_pairs = lists.rows;
  first.top_k = 1;
  GroupedGemmArgs second = second_gemm_args(first, args);
  second.sorted_pairs = lists.answers;
  second.c = lists.base;
  second.c_rows = RowOf::pair;
  second.c_pitch = lists.unit;
  second.c_pitch_is_unit = true;
  const cudaError_t error = expert_gemm(first, args.tactics.first, false, launch);
  if (error != cudaSuccess) return error;
  return expert_gemm(second, args.tactics.second, streams(first, args.tactics.first), launch);
}

}  // namespace moebench::kernels
