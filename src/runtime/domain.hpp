// Which ranks our kernels treat as a node, and how they map each other's memory. A node is a host, or an NVLink domain
// that spans hosts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace moebench {

enum class PeerMemory : std::uint8_t { automatic, ipc, nccl };  // the --peer-memory flag

// For each rank the lowest rank of its node. `host_leaders` has the same for hosts, and `fabrics` names each rank's
// NVLink fabric, or is "" without one. The nodes are the hosts unless each host lies in one domain or in none, and no
// domain has over `most_peers` ranks.
std::vector<int> domain_leaders(const std::vector<int>& host_leaders, const std::vector<std::string>& fabrics,
                                int most_peers);

struct PeerFacts {
  int largest_node = 1;
  bool node_spans_hosts = false;
  std::string nccl_obstacle;  // why NCCL cannot give pointers to the peers' memory; empty if it can
};

// ipc or nccl. Throws a RunError if nccl was asked for and cannot be had.
PeerMemory choose_peer_memory(PeerMemory asked, const PeerFacts& facts);

}  // namespace moebench
