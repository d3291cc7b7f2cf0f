// What NCCL must be told through the environment, decided from plain facts.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace moebench {

struct NcclFacts {
  int version = 0;  // the oldest among the ranks; 22803 for 2.28.3
  int rank = 0;
  int sms = 0;          // each rank's share
  bool shared = false;  // some GPU serves several ranks
  bool mps = false;
  bool one_node = true;
  bool one_host = true;
  bool kept_apart = false;  // by the user: NCCL_MULTI_RANK_GPU_ENABLE=0, or NCCL_HOSTIDs that differ
};

// Why NCCL must take the ranks for separate hosts, and so use sockets; empty where it runs its real transports.
std::string why_nccl_uses_sockets(const NcclFacts& facts);

// Names and values. Each holds only where the user has not set it.
std::vector<std::pair<std::string, std::string>> nccl_defaults(const NcclFacts& facts);

}  // namespace moebench
