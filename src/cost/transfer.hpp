// The least work of the collectives that only move data. Each is of one rank, for a whole array of `bytes`.
#pragma once

#include "cost/reduction.hpp"

namespace moebench {

// A reduce-scatter backwards. A slice has to enter each other node only once.
inline Cost all_gather_cost(double bytes, int ranks, int nodes) {
  return reduction_cost(Reduction::reduce_scatter, bytes, ranks, nodes);
}

// Every slice differs, so the ranks of a node can share nothing that crosses.
inline Cost all_to_all_cost(double bytes, int ranks, int nodes) {
  return {
      .hbm_bytes = 2 * bytes, .wire_bytes = bytes * (ranks - 1) / ranks, .network_bytes = bytes * (nodes - 1) / nodes};
}

}  // namespace moebench
