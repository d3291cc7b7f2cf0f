// From the least work that a case needs to the least time that it can take.
#pragma once

#include <string>
#include <vector>

#include "roofline/hardware.hpp"

namespace moebench {

// The least work of one rank.
struct Cost {
  double flops = 0;
  double hbm_bytes = 0;      // inputs read once and outputs written once
  double wire_bytes = 0;     // to or from other ranks, whichever direction carries more
  double network_bytes = 0;  // the part of wire_bytes that crosses nodes
  double host_bytes = 0;     // between host memory and the GPU
  double fp8_flops = 0;      // the part of flops that runs at the fp8 rate
  double either_bytes = 0;   // the part of wire_bytes, beside network_bytes, that may take the link or the network

  Cost& operator+=(const Cost& more);
  bool operator==(const Cost&) const = default;
};

// Nodes are numbered from 0.
int count_nodes(const std::vector<int>& node_of_rank);

// Where the ranks are, one entry per rank.
struct Placement {
  std::vector<int> gpu;   // ranks with the same number share a GPU
  std::vector<int> node;  // numbered from 0; the ranks of a node need not be consecutive
  bool nvlink = true;     // between the GPUs of a node; else PCIe

  int ranks() const { return static_cast<int>(gpu.size()); }
  int nodes() const { return count_nodes(node); }
  // A GPU for each rank, `ranks_per_node` in a node.
  static Placement regular(int ranks, int ranks_per_node);
};

// The least time that a GPU's own two limits allow; 0 where a ceiling is unknown.
struct GpuTimes {
  double hbm_us = 0;
  double tensor_us = 0;
};
GpuTimes gpu_times(const Cost& cost, const Hardware& hardware);

struct SpeedOfLight {
  double us = 0;
  std::string bound = "none";  // "tensor", "hbm", "link", "network" or "pcie"; "none" without work or ceilings
  int slowest_rank = 0;
};

// The largest of work / ceiling over all limits and GPUs; a ceiling that is unknown sets no limit. Ranks that share a
// GPU add up their work, and where all ranks share one, their wire bytes move at the HBM rate.
SpeedOfLight speed_of_light(const std::vector<Cost>& rank_costs, const Hardware& hardware, const Placement& placement);

}  // namespace moebench
