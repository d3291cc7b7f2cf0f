#include "runtime/gpu/graph_splice.hpp"

#include <set>

#include "runtime/gpu/cuda.hpp"
#include "runtime/gpu/graph_topology.hpp"

namespace moebench {
namespace {

// The forms that know edges' data, which dependent launches have. CUDA 13 gave them the plain names.
#if CUDART_VERSION >= 13000
constexpr auto kAddEdges = cudaGraphAddDependencies;
constexpr auto kGetCapture = cudaStreamGetCaptureInfo;
constexpr auto kUpdateCapture = cudaStreamUpdateCaptureDependencies;
#else
constexpr auto kAddEdges = cudaGraphAddDependencies_v2;
constexpr auto kGetCapture = cudaStreamGetCaptureInfo_v3;
constexpr auto kUpdateCapture = cudaStreamUpdateCaptureDependencies_v2;
#endif

struct GraphEnds {
  GraphNodes first;  // that depend on no node
  GraphNodes last;   // that no node depends on
};

GraphEnds ends_of(cudaGraph_t graph) {
  const GraphTopology topology = topology_of(graph);
  std::set<std::size_t> followed;
  std::set<std::size_t> preceded;
  for (const auto& [before, after] : topology.edges) {
    followed.insert(before);
    preceded.insert(after);
  }
  GraphEnds ends;
  for (std::size_t i = 0; i < topology.nodes.size(); ++i) {
    if (!preceded.contains(i)) ends.first.push_back(topology.nodes[i]);
    if (!followed.contains(i)) ends.last.push_back(topology.nodes[i]);
  }
  return ends;
}

void splice_into_capture(cudaStream_t stream, GraphEnds ends) {
  if (ends.first.empty()) return;
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* tail = nullptr;
  const cudaGraphEdgeData* tail_data = nullptr;
  std::size_t count = 0;
  check_cuda(kGetCapture(stream, &status, nullptr, &graph, &tail, &tail_data, &count), "cudaStreamGetCaptureInfo");
  for (cudaGraphNode_t before : GraphNodes(tail, tail + count)) {
    const GraphNodes from(ends.first.size(), before);
    check_cuda(kAddEdges(graph, from.data(), ends.first.data(), nullptr, from.size()), "cudaGraphAddDependencies");
  }
  check_cuda(kUpdateCapture(stream, ends.last.data(), nullptr, ends.last.size(), cudaStreamSetCaptureDependencies),
             "cudaStreamUpdateCaptureDependencies");
}

}  // namespace

std::function<void()> begin_capture_around(cudaStream_t stream, cudaGraph_t graph) {
  cudaGraph_t cloned = nullptr;
  check_cuda(cudaGraphClone(&cloned, graph), "copying the captured graph");
  std::unique_ptr<CUgraph_st, DestroyWith<cudaGraphDestroy>> copy(cloned);
  const GraphEnds ends = ends_of(copy.get());
  check_cuda(cudaStreamBeginCaptureToGraph(stream, copy.get(), nullptr, nullptr, 0, cudaStreamCaptureModeThreadLocal),
             "cudaStreamBeginCaptureToGraph");
  static_cast<void>(copy.release());  // the end of the capture returns it
  return [stream, ends] { splice_into_capture(stream, ends); };
}

}  // namespace moebench
