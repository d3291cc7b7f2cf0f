#include "benchmarks/gather_scatter/plugin_port.hpp"

#include "benchmarks/gather_scatter/problem.hpp"
#include "plugin/port.hpp"

namespace moebench::gather_scatter {
namespace {

void bind_rows(RowsProblem& problem, const PluginTerms& /*terms*/, PluginData& data) {
  const Tensors& tensors = problem.tensors();
  const bool scatters = is_scatter(problem.shape().op);
  const std::int64_t rows = problem.shape().rows();
  data.add_input("x", scatters ? tensors.moved : tensors.indexed);
  data.add_input("indices", tensors.indices, {rows});
  data.add_input("expert_ids", tensors.experts, {rows});
  data.add_input("scores", tensors.scores);
  data.add_input("valid_rows", tensors.valid_rows, {1});
  data.add_input("scale_bound", tensors.bound, {1});
  data.add("y", scatters ? tensors.indexed : tensors.moved);
  if (problem.shape().op == Op::gather_scale_quant) data.add("y_scales", tensors.scales);
}

}  // namespace

std::shared_ptr<const PluginPort> plugin_port() {
  return std::make_shared<PluginPort>(PluginPort{.bind = bind_with(bind_rows)});
}

}  // namespace moebench::gather_scatter
