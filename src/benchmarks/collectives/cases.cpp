#include "benchmarks/collectives/cases.hpp"

#include "benchmarks/collectives/plugin_port.hpp"
#include "benchmarks/collectives/variants.hpp"
#include "cost/transfer.hpp"
#include "results/other_limits.hpp"
#include "support/text.hpp"

namespace moebench::collectives {
namespace {

Cost rank_cost(const CollectiveShape& shape, int nodes) {
  const auto bytes = static_cast<double>(shape.bytes());
  if (shape.op == CollectiveOp::all_gather) return all_gather_cost(bytes, shape.ranks, nodes);
  if (shape.op == CollectiveOp::all_to_all) return all_to_all_cost(bytes, shape.ranks, nodes);
  return reduction_cost(shape.reduction(), bytes, shape.ranks, nodes, shape.bias);
}

}  // namespace

Case collective_case(const Request& request, const CollectiveShape& shape, Fields params) {
  params.emplace_back("elements", shape.elements);
  params.emplace_back("dtype", dtype_name(shape.type));
  params.emplace_back("input", std::string(shape.symmetric ? "symmetric" : "ordinary"));
  if (shape.symmetric_output) params.emplace_back("output", std::string("symmetric"));
  if (shape.bias) params.emplace_back("bias", true);
  if (shape.misalign != 0) params.emplace_back("misalign", std::int64_t{shape.misalign});

  const int nodes = count_nodes(request.node_of_rank);
  const auto bytes = static_cast<double>(shape.bytes());
  Case result;
  result.op = request.ops.front();
  result.params = std::move(params);
  result.costs.assign(shape.ranks, rank_cost(shape, nodes));
  result.logical_bytes = bytes;
  if (shape.op == CollectiveOp::allreduce) {
    result.annotate = [costs = result.costs, bytes](std::vector<Record>& records, const Hardware& hardware,
                                                    const Placement& placement) {
      if (const std::optional<double> us = allreduce_in_switch_us(costs, bytes, hardware, placement)) {
        for (Record& record : records) record.details.emplace_back(kSolInSwitch, *us);
      }
    };
  }
  result.bus_factor = bus_factor(shape.sums() ? shape.reduction() : Reduction::reduce_scatter, shape.ranks);
  result.set_bytes = (shape.bias ? bytes : 0) +
                     static_cast<double>((shape.input_elements() + shape.output_elements()) * size_of(shape.type));
  result.make_problem = [shape](Device& device, int sets) {
    return std::make_unique<CollectiveProblem>(device, shape, sets);
  };
  result.port = plugin_port(shape);
  if (!request.gpu) result.variants = cpu_collective_variants(shape);
#if MOEBENCH_HAS_CUDA
  if (request.gpu) result.variants = gpu_collective_variants(shape, nodes);
#endif
  return result;
}

}  // namespace moebench::collectives
