#include "benchmarks/gemm_rs/plugin_port.hpp"

#include <algorithm>

#include "benchmarks/gemm_rs/problem.hpp"
#include "layer/plain_tensors.hpp"

namespace moebench::gemm_rs {
namespace {

void bind_gemm_rs(GemmRsProblem& problem, const PluginTerms& terms, PluginData& data) {
  const GivenPairs& given = problem.given;
  data.params = {{"block_offset", std::int64_t{problem.slice().column_offset()}}};
  add_plain_input(data, "x", problem.input, problem.cast);
  data.add_input("offsets", given.offsets, {given.offsets.elements()});
  data.add_input("sorted_pairs", given.sorted_pairs, {given.sorted_pairs.elements()});
  if (!problem.workload.scales_input()) data.add_input("topk_weights", given.weights);
  add_plain_weights(data, "w2", problem.slice());
  data.add("y", problem.y);
  const int early_additions =
      static_cast<int>(problem.workload.layer.top_k) - 1 + std::max(problem.shape.output().ranks - 2, 0);
  const ExtraRoundings extra{.weights = terms.rounds(MOEBENCH_ROUNDS_WEIGHTS),
                             .between_parts = terms.rounds(MOEBENCH_ROUNDS_PARTIAL_SUMS) ? early_additions : 0};
  data.verify = [&problem, extra](int set) { return problem.verify_with(set, Expansion::in_registers, extra); };
}

}  // namespace

std::shared_ptr<const PluginPort> plugin_port(const GemmRsShape& shape) {
  const LayerWorkload& workload = shape.workload;
  PluginPort port{.terms = {.roundings = MOEBENCH_ROUNDS_PARTIAL_SUMS | weight_roundings(workload.layer.quant)},
                  .fixed_bytes = plain_filling_bytes(weight_slice(workload, Stage::gemm2, workload.share(0))),
                  .bind = bind_with(bind_gemm_rs)};
  return std::make_shared<PluginPort>(std::move(port));
}

}  // namespace moebench::gemm_rs
