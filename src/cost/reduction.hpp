// The least work of a sum over ranks.
#pragma once

#include <optional>
#include <vector>

#include "roofline/cost.hpp"

namespace moebench {

enum class Reduction { allreduce, reduce_scatter };

// Of one rank, for an array of `bytes`. Between nodes, a node's ranks share what must cross: its partial sums.
Cost reduction_cost(Reduction reduction, double bytes, int ranks, int nodes, bool bias = false);

// An allreduce's `cost` where the switch adds: it takes each rank's array of `bytes` once, and returns the sum once.
// A reduce-scatter gains nothing, since each rank must still send all but its own slice.
Cost allreduce_in_switch(Cost cost, double bytes);

// The speed of light with that; nothing unless such a switch joins several GPUs of the job.
std::optional<double> allreduce_in_switch_us(std::vector<Cost> rank_costs, double bytes, const Hardware& hardware,
                                             const Placement& placement);

// busbw / algbw, as nccl-tests has it.
double bus_factor(Reduction reduction, int ranks);

}  // namespace moebench
