#include "benchmarks/shuffling/plugin_port.hpp"

#include "plugin/port.hpp"

namespace moebench::shuffling {
namespace {

Fields range_params(const ExpertRange& range) {
  return {{"first_expert", std::int64_t{range.start}}, {"local_experts", std::int64_t{range.size()}}};
}

void bind_indices(IndexProblem& problem, const PluginTerms& /*terms*/, PluginData& data) {
  const IndexProblem::Tensors& tensors = problem.tensors();
  data.add_input("scores", tensors.scores);
  data.add_input("valid_tokens", tensors.valid_tokens, {1});
  data.add("counts", tensors.counts, {tensors.counts.elements()});
  data.add("expert_ids", tensors.expert_ids, {problem.shape().pairs()});
  data.add("token_ids", tensors.token_ids, {problem.shape().pairs()});
}

void bind_blocks(BlockProblem& problem, const PluginTerms& /*terms*/, PluginData& data) {
  const BlockProblem::Tensors& tensors = problem.tensors();
  data.add_input("x", tensors.in);
  data.add_input("counts", tensors.counts);
  data.add("y", tensors.out);
  if (problem.shape().combine) data.add("totals", tensors.totals, {tensors.totals.elements()});
}

}  // namespace

std::shared_ptr<const PluginPort> plugin_port(const IndexShape& shape) {
  return std::make_shared<PluginPort>(PluginPort{.params = range_params(shape.range), .bind = bind_with(bind_indices)});
}

std::shared_ptr<const PluginPort> plugin_port(const BlockShape& shape) {
  return std::make_shared<PluginPort>(
      PluginPort{.params = range_params(shape.range()), .bind = bind_with(bind_blocks)});
}

}  // namespace moebench::shuffling
