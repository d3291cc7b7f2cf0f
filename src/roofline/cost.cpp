#include "roofline/cost.hpp"

#include <algorithm>
#include <map>

#include "support/error.hpp"

namespace moebench {
namespace {

struct GpuWork {
  Cost cost;
  int first_rank = 0;
  int ranks = 0;
};

// The 16-bit FLOPs that take as long.
double flops_at_16_bits(const Cost& cost, const Hardware& hardware) {
  const double fp8_share = hardware.fp8_tflops > 0 ? hardware.tensor_tflops / hardware.fp8_tflops : 0;
  return cost.flops - cost.fp8_flops + cost.fp8_flops * fp8_share;
}

std::map<int, GpuWork> work_per_gpu(const std::vector<Cost>& rank_costs, const Placement& placement) {
  std::map<int, GpuWork> gpus;
  for (int rank = 0; rank < placement.ranks(); ++rank) {
    GpuWork& work = gpus[placement.gpu[rank]];
    if (work.ranks++ == 0) work.first_rank = rank;
    work.cost += rank_costs[rank];
  }
  return gpus;
}

double us_at(double amount, double giga_per_second) {
  return giga_per_second > 0 ? amount / giga_per_second / 1e3 : 0;
}

double link_gbps_of(const GpuWork& work, const Hardware& hardware, const Placement& placement) {
  if (!placement.nvlink) return hardware.pcie_gbps;
  if (hardware.nvlink_switch) return hardware.nvlink_gbps;
  const auto in_node = std::count(placement.node.begin(), placement.node.end(), placement.node[work.first_rank]);
  return nvlink_gbps_among(static_cast<int>(in_node) / work.ranks, hardware);
}

// Of a GPU's traffic inside its node, the share that leaves the GPU, when it is spread evenly over the node's ranks.
double share_leaving_gpu(const GpuWork& work, const Placement& placement) {
  if (work.ranks == 1) return 1;
  const auto in_node =
      static_cast<double>(std::count(placement.node.begin(), placement.node.end(), placement.node[work.first_rank]));
  return in_node > work.ranks ? (in_node - work.ranks) / (in_node - 1) : 0;
}

}  // namespace

Cost& Cost::operator+=(const Cost& more) {
  flops += more.flops;
  hbm_bytes += more.hbm_bytes;
  wire_bytes += more.wire_bytes;
  network_bytes += more.network_bytes;
  either_bytes += more.either_bytes;
  host_bytes += more.host_bytes;
  fp8_flops += more.fp8_flops;
  return *this;
}

int count_nodes(const std::vector<int>& node_of_rank) {
  return node_of_rank.empty() ? 0 : *std::max_element(node_of_rank.begin(), node_of_rank.end()) + 1;
}

Placement Placement::regular(int ranks, int ranks_per_node) {
  Placement placement;
  for (int rank = 0; rank < ranks; ++rank) {
    placement.gpu.push_back(rank);
    placement.node.push_back(rank / std::max(ranks_per_node, 1));
  }
  return placement;
}

GpuTimes gpu_times(const Cost& cost, const Hardware& hardware) {
  return {us_at(cost.hbm_bytes, hardware.hbm_gbps),
          us_at(flops_at_16_bits(cost, hardware), hardware.tensor_tflops * 1e3)};
}

SpeedOfLight speed_of_light(const std::vector<Cost>& rank_costs, const Hardware& hardware, const Placement& placement) {
  if (rank_costs.size() != placement.gpu.size()) {
    throw RunError("a case has {} costs for {} ranks", rank_costs.size(), placement.ranks());
  }
  const std::map<int, GpuWork> gpus = work_per_gpu(rank_costs, placement);
  SpeedOfLight slowest;
  for (const auto& entry : gpus) {
    const GpuWork& work = entry.second;
    const Cost& cost = work.cost;
    const auto limit = [&](const char* bound, double amount, double giga_per_second) {
      const double us = us_at(amount, giga_per_second);
      if (us > slowest.us) slowest = {us, bound, work.first_rank};
    };
    limit("tensor", flops_at_16_bits(cost, hardware), hardware.tensor_tflops * 1e3);
    limit("hbm", cost.hbm_bytes, hardware.hbm_gbps);
    limit("pcie", cost.host_bytes, hardware.c2c_gbps > 0 ? hardware.c2c_gbps : hardware.pcie_gbps);
    if (gpus.size() == 1) {
      // Not added to hbm_bytes: what a rank sends is its input, or what it receives its output, counted there already.
      limit("hbm", cost.wire_bytes, hardware.hbm_gbps);
      continue;
    }
    const double link_gbps = link_gbps_of(work, hardware, placement);
    const double leaving = share_leaving_gpu(work, placement);
    const double in_node_bytes = cost.wire_bytes - cost.network_bytes;
    limit("link", (in_node_bytes - cost.either_bytes) * leaving, link_gbps);
    limit("network", cost.network_bytes, hardware.network_gbps);
    if (cost.either_bytes > 0 && link_gbps > 0 && hardware.network_gbps > 0) {
      limit("link", in_node_bytes * leaving + cost.network_bytes, link_gbps + hardware.network_gbps);
    }
  }
  return slowest;
}

}  // namespace moebench
