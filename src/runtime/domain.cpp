#include "runtime/domain.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace moebench {

std::vector<int> domain_leaders(const std::vector<int>& host_leaders, const std::vector<std::string>& fabrics,
                                int most_peers) {
  std::vector<int> leaders = host_leaders;
  for (std::size_t rank = 0; rank < leaders.size(); ++rank) {
    const std::string& fabric = fabrics[rank];
    if (fabric != fabrics[host_leaders[rank]]) return host_leaders;
    if (fabric.empty()) continue;
    if (std::ranges::count(fabrics, fabric) > most_peers) return host_leaders;
    leaders[rank] = static_cast<int>(std::ranges::find(fabrics, fabric) - fabrics.begin());
  }
  return leaders;
}

PeerMemory choose_peer_memory(PeerMemory asked, const PeerFacts& facts) {
  constexpr int kMostIpcPeers = 8;  // without a switch, CUDA gives a GPU no more peers
  if (asked == PeerMemory::nccl && !facts.nccl_obstacle.empty()) {
    throw RunError("cannot use --peer-memory nccl: {}", facts.nccl_obstacle);
  }
  if (asked != PeerMemory::automatic) return asked;
  const bool large = facts.largest_node > kMostIpcPeers && facts.nccl_obstacle.empty();
  return facts.node_spans_hosts || large ? PeerMemory::nccl : PeerMemory::ipc;
}

}  // namespace moebench
