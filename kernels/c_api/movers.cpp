// The C API's data movers.
#include <algorithm>

#include "kernels/c_api/call.hpp"
#include "kernels/gather_scatter/gather_scatter.hpp"
#include "kernels/moe/weighted_sum.hpp"
#include "kernels/shuffling/shuffling.hpp"
#include "kernels/shuffling/sort_pairs.hpp"

namespace moebench::c_api {
namespace {

int expert_count(std::int64_t experts) {
  return in_range("experts", experts, 1, kernels::kMaxSortedExperts);
}

// A matrix without rows may be null.
void require_rows(const char* name, const void* data, std::int64_t rows, int alignment = 2) {
  if (rows > 0) require_data(name, data, alignment);
}

kernels::SortPairsArgs sort_args(const mbk_sort_args& args) {
  const int top_k = in_range("top_k", args.top_k, 1, kMostRows);
  const int tokens = in_range("tokens", args.tokens, 0, kMostRows / top_k);
  const int experts = expert_count(args.experts);
  require_rows("ids", args.ids, tokens);
  require_data("scratch", args.scratch, 16);
  return {.ids = args.ids,
          .tokens = tokens,
          .top_k = top_k,
          .experts = experts,
          .stable = args.stable != 0,
          .offsets = args.offsets,
          .sorted_pairs = args.sorted_pairs,
          .slots = args.positions,
          .workspace = args.scratch};
}

kernels::WeightedSumArgs sum_args(const mbk_sum_args& args) {
  const int top_k = in_range("top_k", args.top_k, 1, kMostChoices);
  const int tokens = in_range("tokens", args.tokens, 0, kMostRows / top_k);
  require_rows("rows", args.rows, tokens);
  require_rows("positions", args.positions, tokens);
  require_rows("out", args.out, tokens);
  return {.dtype = dtype_16_bit(args.dtype),
          .rows = args.rows,
          .weights = args.weights,
          .slots = args.positions,
          .out = args.out,
          .tokens = tokens,
          .top_k = top_k,
          .hidden = in_range("hidden", args.hidden, 1, kMostWidth)};
}

// What all four row operators have, in the struct that has the most.
kernels::GatherScaleArgs row_args(const mbk_rows_args& args) {
  const auto index = named<DType>("index_dtype", args.index_dtype, {{"int32", DType::int32}, {"int64", DType::int64}});
  const kernels::GatherScaleArgs rows{.x = args.in,
                                      .scores = args.scores,
                                      .tokens = in_range("indexed_rows", args.indexed_rows, 0, kMostRows),
                                      .token_ids = {args.indices, index},
                                      .expert_ids = {args.expert_ids, index},
                                      .out = args.out,
                                      .rows = in_range("rows", args.rows, 0, kMostRows),
                                      .hidden = in_range("hidden", args.hidden, 1, kMostWidth),
                                      .type = dtype_16_bit(args.dtype),
                                      .valid_rows = args.valid_rows};
  require_rows("indices", args.indices, args.rows, static_cast<int>(size_of(index)));
  return rows;
}

kernels::GatherArgs gather_args(const mbk_rows_args& args) {
  const kernels::GatherScaleArgs rows = row_args(args);
  require_rows("in", args.in, args.indexed_rows);
  require_rows("out", args.out, args.rows);
  return {rows.x, rows.tokens, rows.token_ids, rows.out, rows.rows, rows.hidden, rows.valid_rows};
}

kernels::ScatterAddArgs scatter_args(const mbk_rows_args& args) {
  const kernels::GatherScaleArgs rows = row_args(args);
  require_rows("in", args.in, args.rows);
  require_rows("out", args.out, args.indexed_rows);
  return {rows.x, rows.token_ids, rows.out, rows.tokens, rows.rows, rows.hidden, rows.type, rows.valid_rows};
}

kernels::GatherScaleArgs scale_args(const mbk_rows_args& args) {
  kernels::GatherScaleArgs rows = row_args(args);
  rows.experts = in_range("experts", args.experts, 1, kMostWidth);
  require_rows("in", args.in, args.indexed_rows);
  require_rows("scores", args.scores, args.indexed_rows);
  require_rows("expert_ids", args.expert_ids, args.rows, static_cast<int>(size_of(rows.expert_ids.type)));
  require_rows("out", args.out, args.rows);
  return rows;
}

kernels::GatherScaleQuantArgs quant_args(const mbk_rows_args& args) {
  const kernels::GatherScaleArgs rows = scale_args(args);
  require_rows("scales", args.scales, args.rows);
  return {rows, args.scales, args.bound};
}

kernels::IndexShufflingArgs index_sizes(const mbk_index_shuffling_args& args) {
  const int experts = expert_count(args.experts);
  const int top_k = in_range("top_k", args.top_k, 1, std::min(experts, kernels::kMaxShufflingTopK));
  return {.tokens = in_range("tokens", args.tokens, 0, kMostRows / top_k), .experts = experts, .top_k = top_k};
}

kernels::IndexShufflingArgs index_args(const mbk_index_shuffling_args& args) {
  kernels::IndexShufflingArgs index = index_sizes(args);
  index.type = dtype_float("score_dtype", args.score_dtype);
  index.expert_start = in_range("expert_start", args.expert_start, 0, index.experts);
  index.expert_end = in_range("expert_end", args.expert_end, index.expert_start, index.experts);
  require_rows("scores", args.scores, args.tokens, static_cast<int>(size_of(index.type)));
  require_data("counts", args.counts);
  require_rows("expert_ids", args.expert_ids, args.tokens);
  require_rows("token_ids", args.token_ids, args.tokens);
  require_data("scratch", args.scratch, 16);
  index.scores = args.scores;
  index.valid_tokens = args.valid_tokens;
  index.stable = args.stable != 0;
  index.counts = args.counts;
  index.expert_ids = args.expert_ids;
  index.token_ids = args.token_ids;
  index.workspace = args.scratch;
  return index;
}

kernels::BlockShufflingArgs block_args(const mbk_block_shuffling_args& args) {
  const int experts = expert_count(args.experts);
  const int expert_start = in_range("expert_start", args.expert_start, 0, experts);
  require_rows("in", args.in, args.rows);
  require_rows("out", args.out, args.rows);
  require_data("counts", args.counts);
  return {.in = args.in,
          .out = args.out,
          .counts = args.counts,
          .rows = in_range("rows", args.rows, 0, kMostRows),
          .hidden = in_range("hidden", args.hidden, 1, kMostWidth),
          .ranks = in_range("ranks", args.ranks, 1, kernels::kMaxShufflingRanks),
          .experts = experts,
          .expert_start = expert_start,
          .expert_end = in_range("expert_end", args.expert_end, expert_start, experts),
          .padded = args.padded != 0,
          .totals = args.totals};
}

template <typename Args, typename KernelArgs>
mbk_status run_mover(const Args* args, void* stream, KernelArgs (*convert)(const Args&),
                     cudaError_t (*kernel)(const KernelArgs&, const kernels::Launch&)) {
  return guarded(args, [&](const Args& given) {
    const KernelArgs converted = convert(given);
    return kernel(converted, launch_on(stream));
  });
}

}  // namespace
}  // namespace moebench::c_api

using namespace moebench;
using namespace moebench::c_api;

mbk_status mbk_sort_pairs(const mbk_sort_args* args, void* stream) {
  return run_mover(args, stream, sort_args, kernels::sort_pairs);
}

mbk_status mbk_sort_scratch_bytes(const mbk_sort_args* args, int64_t* bytes) {
  return measured(args, bytes, [](const mbk_sort_args& given) {
    return kernels::sort_pairs_workspace_bytes(expert_count(given.experts));
  });
}

mbk_status mbk_weighted_sum(const mbk_sum_args* args, void* stream) {
  return run_mover(args, stream, sum_args, kernels::weighted_sum);
}

mbk_status mbk_gather(const mbk_rows_args* args, void* stream) {
  return run_mover(args, stream, gather_args, kernels::gather);
}

mbk_status mbk_scatter_add(const mbk_rows_args* args, void* stream) {
  return run_mover(args, stream, scatter_args, kernels::scatter_add);
}

mbk_status mbk_gather_scale(const mbk_rows_args* args, void* stream) {
  return run_mover(args, stream, scale_args, kernels::gather_scale);
}

mbk_status mbk_gather_scale_quant(const mbk_rows_args* args, void* stream) {
  return run_mover(args, stream, quant_args, kernels::gather_scale_quant);
}

mbk_status mbk_index_shuffling(const mbk_index_shuffling_args* args, void* stream) {
  return run_mover(args, stream, index_args, kernels::index_shuffling);
}

mbk_status mbk_index_shuffling_scratch_bytes(const mbk_index_shuffling_args* args, int64_t* bytes) {
  return measured(args, bytes, [](const mbk_index_shuffling_args& given) {
    const kernels::IndexShufflingArgs sizes = index_sizes(given);
    return kernels::index_shuffling_workspace_bytes(sizes.tokens, sizes.experts, sizes.top_k);
  });
}

mbk_status mbk_combine_shuffling(const mbk_block_shuffling_args* args, void* stream) {
  return run_mover(args, stream, block_args, kernels::combine_shuffling);
}

mbk_status mbk_split_shuffling(const mbk_block_shuffling_args* args, void* stream) {
  return run_mover(args, stream, block_args, kernels::split_shuffling);
}
