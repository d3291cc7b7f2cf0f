#include "runtime/gpu/graph_splice.hpp"

#include <set>
#include <vector>

#include "runtime/gpu/cuda.hpp"

namespace moebench {
namespace {

// The forms that know edges' data, which dependent launches have. CUDA 13 gave them the plain names.
#if CUDART_VERSION >= 13000
constexpr auto kGetEdges = cudaGraphGetEdges;
constexpr auto kAddEdges = cudaGraphAddDependencies;
constexpr auto kGetCapture = cudaStreamGetCaptureInfo;
constexpr auto kUpdateCapture = cudaStreamUpdateCaptureDependencies;
#else
constexpr auto kGetEdges = cudaGraphGetEdges_v2;
constexpr auto kAddEdges = cudaGraphAddDependencies_v2;
constexpr auto kGetCapture = cudaStreamGetCaptureInfo_v3;
constexpr auto kUpdateCapture = cudaStreamUpdateCaptureDependencies_v2;
#endif

using GraphNodes = std::vector<cudaGraphNode_t>;

struct GraphEnds {
  GraphNodes first;  // that depend on no node
  GraphNodes last;   // that no node depends on
};

GraphEnds ends_of(cudaGraph_t graph) {
  std::size_t count = 0;
  check_cuda(cudaGraphGetNodes(graph, nullptr, &count), "cudaGraphGetNodes");
  GraphNodes nodes(count);
  if (count > 0) check_cuda(cudaGraphGetNodes(graph, nodes.data(), &count), "cudaGraphGetNodes");
  check_cuda(kGetEdges(graph, nullptr, nullptr, nullptr, &count), "cudaGraphGetEdges");
  GraphNodes from(count);
  GraphNodes to(count);
  std::vector<cudaGraphEdgeData> data(count);
  if (count > 0) check_cuda(kGetEdges(graph, from.data(), to.data(), data.data(), &count), "cudaGraphGetEdges");
  const std::set<cudaGraphNode_t> followed(from.begin(), from.end());
  const std::set<cudaGraphNode_t> preceded(to.begin(), to.end());
  GraphEnds ends;
  for (cudaGraphNode_t node : nodes) {
    if (!preceded.contains(node)) ends.first.push_back(node);
    if (!followed.contains(node)) ends.last.push_back(node);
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
