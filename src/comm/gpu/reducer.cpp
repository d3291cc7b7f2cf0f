#include "comm/gpu/reducer.hpp"

namespace moebench {
namespace {

using kernels::Collective;

// One hop saves a trip, which pays while a rank sends less than about this much.
constexpr std::int64_t kOneHopBytes = std::int64_t{256} * 1024;

// Beyond kMaxPeers ranks packets have no channels, and flags are faster for all but small arrays.
bool suits_packets(const World& world, std::int64_t bytes) {
  return world.node().size() <= kernels::kMaxPeers || bytes <= kOneHopBytes;
}

// In an allreduce a rank's share is one run, kept a multiple of 16 bytes. In a reduce-scatter it is the slice of each
// rank on its rail.
std::int64_t run_of(const World& world, Reduction reduction, std::int64_t elements) {
  return reduction == Reduction::allreduce ? round_up(ceil_div(elements, world.node().size()), 8)
                                           : elements / world.size();
}

}  // namespace

NodeCollective::NodeCollective(Gpu& gpu, Collective collective, std::int64_t max_bytes)
    : gpu_(&gpu),
      memory_(gpu.symmetric(kernels::collective_workspace_bytes(collective, max_bytes, gpu.world().node().size()))),
      workspace_{collective, max_bytes, *memory_} {}

void NodeCollective::enqueue(const kernels::CollectiveArgs& args) {
  check_cuda(kernels::run_collective(workspace_, args, gpu_->launch()), "launching a collective");
}

std::optional<std::string> HierarchicalReducer::obstacle(const Gpu& gpu) {
  if (!gpu.world().regular()) return "needs nodes of equal size that hold consecutive ranks";
  return gpu.node_peers_missing();
}

HierarchicalReducer::HierarchicalReducer(Gpu& gpu, Reduction reduction, DType type, std::int64_t elements)
    : gpu_(&gpu),
      run_elements_(run_of(gpu.world(), reduction, elements)),
      runs_(reduction == Reduction::allreduce ? 1 : gpu.world().nodes()),
      rail_(gpu.nccl(Gpu::Group::rail)),
      scatter_(gpu,
               suits_packets(gpu.world(), elements * size_of(type)) ? Collective::reduce_scatter_low_latency
                                                                    : Collective::reduce_scatter_push,
               runs_ * run_elements_ * size_of(type) * gpu.world().node().size()) {
  if (reduction == Reduction::allreduce) {
    gather_ = std::make_unique<NodeCollective>(gpu, Collective::all_gather, scatter_.workspace().max_bytes);
  }
  share_ = Tensor(gpu, type, runs_, run_elements_);  // last, so that running out of memory strands no other rank
}

void HierarchicalReducer::enqueue(const kernels::CollectiveArgs& args) {
  kernels::CollectiveArgs step = args;
  step.run_elements = run_elements_;
  step.output = share_.data();
  if (gpu_->world().rail().rank() != 0) step.bias = nullptr;
  scatter_.enqueue(step);

  const ncclDataType_t type = nccl_type(args.type);
  if (!gather_) {
    check_nccl(ncclReduceScatter(share_.data(), args.output, run_elements_, type, ncclSum, rail_, gpu_->stream()),
               "ncclReduceScatter");
    return;
  }
  check_nccl(ncclAllReduce(share_.data(), share_.data(), run_elements_, type, ncclSum, rail_, gpu_->stream()),
             "ncclAllReduce");
  gather_->enqueue({.type = args.type,
                    .elements = args.elements,
                    .input = share_.data(),
                    .output = args.output,
                    .run_elements = run_elements_});
}

std::unique_ptr<Reducer> make_allreduce(Gpu& gpu, DType type, std::int64_t elements) {
  if (gpu.world().nodes() > 1) return std::make_unique<HierarchicalReducer>(gpu, Reduction::allreduce, type, elements);
  const std::int64_t bytes = elements * size_of(type);
  if (!suits_packets(gpu.world(), bytes))
    return std::make_unique<NodeCollective>(gpu, Collective::allreduce_two_shot, bytes);
  const bool one_hop = bytes * (gpu.world().size() - 1) <= kOneHopBytes;
  return std::make_unique<NodeCollective>(
      gpu, one_hop ? Collective::allreduce_low_latency : Collective::allreduce_low_latency_two_shot, bytes);
}

std::unique_ptr<Reducer> make_reduce_scatter(Gpu& gpu, DType type, std::int64_t elements) {
  if (gpu.world().nodes() > 1) {
    return std::make_unique<HierarchicalReducer>(gpu, Reduction::reduce_scatter, type, elements);
  }
  const std::int64_t bytes = elements * size_of(type);
  // Packets save the two barriers, and a read in place saves their copy.
  const bool packets = suits_packets(gpu.world(), bytes) && bytes <= 4 * kOneHopBytes;
  return std::make_unique<NodeCollective>(
      gpu, packets ? Collective::reduce_scatter_low_latency : Collective::reduce_scatter_one_shot, bytes);
}

}  // namespace moebench
