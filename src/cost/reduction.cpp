#include "cost/reduction.hpp"

#include <algorithm>
#include <set>

namespace moebench {

double bus_factor(Reduction reduction, int ranks) {
  return (reduction == Reduction::allreduce ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

Cost reduction_cost(Reduction reduction, double bytes, int ranks, int nodes, bool bias) {
  const double slice = bytes / ranks;
  Cost cost;
  cost.hbm_bytes = bytes + (reduction == Reduction::allreduce ? bytes : slice) + (bias ? slice : 0);
  cost.wire_bytes = bytes * bus_factor(reduction, ranks);
  cost.network_bytes = slice * nodes * bus_factor(reduction, nodes);
  return cost;
}

Cost allreduce_in_switch(Cost cost, double bytes) {
  cost.wire_bytes = std::min(cost.wire_bytes, bytes + cost.network_bytes);
  return cost;
}

std::optional<double> allreduce_in_switch_us(std::vector<Cost> rank_costs, double bytes, const Hardware& hardware,
                                             const Placement& placement) {
  const auto gpus = std::ssize(std::set(placement.gpu.begin(), placement.gpu.end()));
  if (!hardware.switch_reduces || !placement.nvlink || gpus <= placement.nodes()) return std::nullopt;
  for (Cost& cost : rank_costs) cost = allreduce_in_switch(cost, bytes);
  return speed_of_light(rank_costs, hardware, placement).us;
}

}  // namespace moebench
