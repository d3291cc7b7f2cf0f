#include "benchmarks/ag_gemm/plugin_port.hpp"

#include "benchmarks/ag_gemm/problem.hpp"
#include "layer/plain_tensors.hpp"

namespace moebench::ag_gemm {
namespace {

// The problem draws new weights with each load. A plug-in has repacked the first ones, and keeps them.
void bind_ag_gemm(AgGemmProblem& problem, const PluginTerms& terms, PluginData& data) {
  const AgGemmShape& shape = problem.shape;
  const WeightSlice slice = problem.slice();
  data.params = {{"first_token", shape.ranks == 1 ? 0 : shape.token_split().first(problem.rank)},
                 {"block_offset", std::int64_t{slice.row_offset()}}};
  add_plain_input(data, "x", problem.a, shape.cast());
  data.add_input("topk_ids", problem.ids);
  add_plain_weights(data, "w", slice);
  data.add("y", problem.c);
  data.verify = [&problem, slice, extra = extra_roundings(terms)](int set) {
    const std::vector<std::int32_t>& ids = problem.host_ids();
    std::vector<ExpertTerm> rows;
    for (std::int64_t pair = 0; pair < std::ssize(ids); ++pair) rows.push_back({pair / problem.shape.top_k, ids[pair]});
    RowChecker checker(problem.device, slice, problem.shape.cast());
    checker.expect(problem.shape.shard_source(problem.data_seed(), 0), std::move(rows));
    return checker.allowing(extra).check("y", problem.c.matrix(set));
  };
}

}  // namespace

std::shared_ptr<const PluginPort> plugin_port(const AgGemmShape& shape) {
  PluginPort port{.terms = {.roundings = weight_roundings(shape.format)},
                  .fixed_bytes = plain_filling_bytes(shape.weights(0, 0)),
                  .bind = bind_with(bind_ag_gemm)};
  if (shape.debug) port.unsupported = [](const PluginTerms& /*terms*/) { return "--debug is not for plug-ins"; };
  return std::make_shared<PluginPort>(std::move(port));
}

}  // namespace moebench::ag_gemm
