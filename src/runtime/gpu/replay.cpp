#include "runtime/gpu/replay.hpp"

#include "runtime/gpu/graph_splice.hpp"
#include "runtime/gpu/graph_topology.hpp"
#include "runtime/gpu/harness_kernels.hpp"
#include "runtime/watchdog.hpp"

namespace moebench {
namespace {

using Graph = std::unique_ptr<CUgraph_st, DestroyWith<cudaGraphDestroy>>;
using GraphInstance = std::unique_ptr<CUgraphExec_st, DestroyWith<cudaGraphExecDestroy>>;

// In a graph the two events are nodes of their own, so the time of launching it lies outside them.
class GpuReplay final : public Replay {
 public:
  GpuReplay(Gpu& gpu, const Communicator* ranks, SymmetricMemory barrier, Work work, bool graph)
      : gpu_(&gpu), ranks_(ranks), barrier_(std::move(barrier)), work_(std::move(work)) {
    if (graph) instance_ = capture();
  }

  double run() override {
    if (ranks_ != nullptr) ranks_->barrier();
    {
      const Waiting waiting("a GPU launch");
      if (instance_) {
        check_cuda(cudaGraphLaunch(instance_.get(), gpu_->stream()), "cudaGraphLaunch");
      } else {
        enqueue(cudaEventRecordDefault, work_.timed);
      }
    }
    gpu_->synchronize();
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "cudaEventElapsedTime");
    return milliseconds * 1e3;
  }

  Launches launches() const override { return launches_; }

 private:
  void enqueue(unsigned event_flags, const std::function<void()>& timed) const {
    if (work_.before) work_.before();
    if (barrier_) {
      kernels::Peers peers = *barrier_;
      peers.bound = gpu_->bound();
      check_cuda(kernels::node_barrier(peers, gpu_->launch()), "the barrier");
    }
    check_cuda(cudaEventRecordWithFlags(start_.get(), gpu_->stream(), event_flags), "cudaEventRecord");
    timed();
    check_cuda(cudaEventRecordWithFlags(stop_.get(), gpu_->stream(), event_flags), "cudaEventRecord");
    if (work_.after) work_.after();
  }

  GraphInstance capture() {
    const Waiting waiting("a graph capture");  // NCCL connects to its peers at the first use of an algorithm
    std::function<void()> timed = work_.timed;
    if (work_.captured != nullptr) {
      timed = begin_capture_around(gpu_->stream(), static_cast<cudaGraph_t>(work_.captured));
    } else {
      check_cuda(cudaStreamBeginCapture(gpu_->stream(), cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
    }
    cudaGraph_t captured = nullptr;
    try {
      enqueue(cudaEventRecordExternal, timed);
    } catch (...) {
      cudaStreamEndCapture(gpu_->stream(), &captured);
      const Graph abandoned(captured);
      cudaGetLastError();
      throw;
    }
    check_cuda(cudaStreamEndCapture(gpu_->stream(), &captured), "cudaStreamEndCapture");
    const Graph graph(captured);
    const auto [nodes, edges] = topology_of(captured);
    const int ours = barrier_ ? 3 : 2;  // the events and the barrier, which lie on every chain
    launches_ = {static_cast<int>(nodes.size()) - ours, longest_chain(nodes.size(), edges) - ours};
    cudaGraphExec_t made = nullptr;
    check_cuda(cudaGraphInstantiate(&made, graph.get(), 0), "cudaGraphInstantiate");
    GraphInstance instance(made);
    check_cuda(cudaGraphUpload(instance.get(), gpu_->stream()), "cudaGraphUpload");
    return instance;
  }

  Gpu* gpu_;
  const Communicator* ranks_;
  SymmetricMemory barrier_;
  Work work_;
  Event start_ = make_event(true);
  Event stop_ = make_event(true);
  GraphInstance instance_;
  Launches launches_;
};

}  // namespace

std::unique_ptr<Replay> record_on_gpu(Gpu& gpu, SymmetricMemory barrier, Replay::Work work, bool graph) {
  return std::make_unique<GpuReplay>(gpu, &gpu.world().all(), std::move(barrier), std::move(work), graph);
}

std::unique_ptr<Replay> record_alone(Gpu& gpu, Replay::Work work) {
  return std::make_unique<GpuReplay>(gpu, nullptr, nullptr, std::move(work), true);
}

}  // namespace moebench
