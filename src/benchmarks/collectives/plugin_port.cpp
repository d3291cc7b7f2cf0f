#include "benchmarks/collectives/plugin_port.hpp"

#include <algorithm>

#include "layer/plain_tensors.hpp"

namespace moebench::collectives {
namespace {

void bind_collective(CollectiveProblem& problem, const PluginTerms& terms, PluginData& data) {
  const CollectiveShape& shape = problem.shape;
  data.add_input("x", problem.input, {shape.input_elements()});
  data.add_input("bias", problem.bias, {shape.elements});
  data.add("y", problem.output, {shape.output_elements()});
  const int early_additions = std::max(0, shape.ranks - (shape.bias ? 1 : 2));
  data.verify = [&problem, roundings = terms.rounds(MOEBENCH_ROUNDS_PARTIAL_SUMS) ? early_additions : 0](int set) {
    return problem.verify_output(problem.output.data(set), roundings);
  };
}

void bind_norm(NormProblem& problem, const PluginTerms& terms, PluginData& data) {
  data.add_input("x", problem.input);
  data.add_input("residual", problem.residual);
  data.add_input("norm_w", problem.weights, {problem.shape.hidden});
  data.add("new_residual", problem.new_residual);
  data.verify = [&problem, join = add_plain_output(data, "y", problem.output, problem.shape.cast),
                 roundings = terms.rounds(MOEBENCH_ROUNDS_PARTIAL_SUMS) ? problem.shape.ranks - 1 : 0](int set) {
    join(set);
    return problem.verify_with(set, roundings);
  };
}

}  // namespace

std::shared_ptr<const PluginPort> plugin_port(const NormShape& shape) {
  return std::make_shared<PluginPort>(PluginPort{.params = {{"norm_epsilon", double{NormShape::kEpsilon}},
                                                            {"ue8m0_scales", shape.cast.ue8m0},
                                                            {"y_scale", double{shape.cast.given}}},
                                                 .terms = {.roundings = MOEBENCH_ROUNDS_PARTIAL_SUMS},
                                                 .bind = bind_with(bind_norm)});
}

std::shared_ptr<const PluginPort> plugin_port(const CollectiveShape& shape) {
  PluginPort port{.bind = bind_with(bind_collective)};
  if (shape.sums()) port.terms.roundings = MOEBENCH_ROUNDS_PARTIAL_SUMS;
  return std::make_shared<PluginPort>(std::move(port));
}

}  // namespace moebench::collectives
