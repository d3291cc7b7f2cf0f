#include "runtime/nccl_settings.hpp"

#include <algorithm>
#include <bit>

namespace moebench {

std::string why_nccl_uses_sockets(const NcclFacts& facts) {
  constexpr int kFirstToShareGpus = 23000;
  if (!facts.shared) return "";
  if (facts.version < kFirstToShareGpus) return "ranks share a GPU, and NCCL is older than 2.30";
  if (!facts.mps) return "ranks share a GPU without MPS";
  if (!facts.one_node) return "ranks share a GPU, and form several nodes";
  if (facts.kept_apart) return "NCCL_MULTI_RANK_GPU_ENABLE or NCCL_HOSTID keeps apart ranks that share a GPU";
  return "";
}

std::vector<std::pair<std::string, std::string>> nccl_defaults(const NcclFacts& facts) {
  // Mixing slows every captured call. It is needed only where a communicator is used while a graph that holds it still
  // runs, and Replay::run waits for the end of each graph.
  std::vector<std::pair<std::string, std::string>> settings{{"NCCL_GRAPH_MIXING_SUPPORT", "0"}};
  if (!facts.shared) return settings;
  if (why_nccl_uses_sockets(facts).empty()) {
    // NCCL rounds its channels for sends and receives up to a power of two, and all their blocks must be resident.
    constexpr int kMostChannels = 64;
    const unsigned blocks = std::bit_floor(static_cast<unsigned>(std::clamp(facts.sms, 1, kMostChannels)));
    settings.emplace_back("NCCL_MULTI_RANK_GPU_ENABLE", "1");
    settings.emplace_back("NCCL_MAX_CTAS", std::to_string(blocks));
    // Clusters of blocks leave multiprocessors unused, so those of many ranks would not all be resident.
    settings.emplace_back("NCCL_CGA_CLUSTER_SIZE", "0");
  } else {
    settings.emplace_back("NCCL_HOSTID", "moebench-rank-" + std::to_string(facts.rank));
  }
  if (facts.one_host) {
    settings.emplace_back("NCCL_SOCKET_IFNAME", "lo");
    settings.emplace_back("NCCL_IB_DISABLE", "1");
  }
  return settings;
}

}  // namespace moebench
