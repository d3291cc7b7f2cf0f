#include "runtime/gpu/graph_topology.hpp"

#include <unordered_map>

#include "runtime/gpu/cuda.hpp"

namespace moebench {

GraphTopology topology_of(cudaGraph_t graph) {
  // The form that knows edges' data, which dependent launches have. CUDA 13 gave it the plain name.
#if CUDART_VERSION >= 13000
  constexpr auto kGetEdges = cudaGraphGetEdges;
#else
  constexpr auto kGetEdges = cudaGraphGetEdges_v2;
#endif
  std::size_t count = 0;
  check_cuda(cudaGraphGetNodes(graph, nullptr, &count), "cudaGraphGetNodes");
  GraphTopology topology{GraphNodes(count), {}};
  if (count > 0) check_cuda(cudaGraphGetNodes(graph, topology.nodes.data(), &count), "cudaGraphGetNodes");
  std::unordered_map<cudaGraphNode_t, std::size_t> index;
  for (std::size_t i = 0; i < count; ++i) index[topology.nodes[i]] = i;

  check_cuda(kGetEdges(graph, nullptr, nullptr, nullptr, &count), "cudaGraphGetEdges");
  GraphNodes from(count);
  GraphNodes to(count);
  std::vector<cudaGraphEdgeData> data(count);
  if (count > 0) check_cuda(kGetEdges(graph, from.data(), to.data(), data.data(), &count), "cudaGraphGetEdges");
  for (std::size_t i = 0; i < count; ++i) topology.edges.push_back({index.at(from[i]), index.at(to[i])});
  return topology;
}

}  // namespace moebench
