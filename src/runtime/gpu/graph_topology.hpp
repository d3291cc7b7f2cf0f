// The nodes of a CUDA graph, and which of them waits for which.
#pragma once

#include <cuda_runtime_api.h>

#include <vector>

#include "support/longest_chain.hpp"

namespace moebench {

using GraphNodes = std::vector<cudaGraphNode_t>;

struct GraphTopology {
  GraphNodes nodes;
  std::vector<Dependency> edges;  // between indices of `nodes`
};

GraphTopology topology_of(cudaGraph_t graph);

}  // namespace moebench
