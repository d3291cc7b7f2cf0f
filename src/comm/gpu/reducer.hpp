// Host-side owners of our collectives: their workspaces, and the steps between nodes.
#pragma once

#include <memory>

#include "cost/reduction.hpp"
#include "kernels/collectives/collectives.hpp"
#include "runtime/gpu/gpu.hpp"
#include "runtime/tensor.hpp"

namespace moebench {

// Made collectively. `enqueue` goes to the GPU's stream and may be captured.
class Reducer {
 public:
  virtual ~Reducer() = default;
  virtual void enqueue(const kernels::CollectiveArgs& args) = 0;
  // How often a partial sum is rounded before the result is.
  virtual int extra_roundings() const { return 0; }
};

// One kernel, over the ranks of this node.
class NodeCollective final : public Reducer {
 public:
  NodeCollective(Gpu& gpu, kernels::Collective collective, std::int64_t max_bytes);
  void enqueue(const kernels::CollectiveArgs& args) override;

  const kernels::CollectiveWorkspace& workspace() const { return workspace_; }

 private:
  Gpu* gpu_;
  SymmetricMemory memory_;
  kernels::CollectiveWorkspace workspace_;
};

// A reduce-scatter inside each node, NCCL along each rail, and for an allreduce an all-gather inside each node. Every
// rank sends only its own share over the network, in the array's type.
class HierarchicalReducer final : public Reducer {
 public:
  static std::optional<std::string> obstacle(const Gpu& gpu);

  HierarchicalReducer(Gpu& gpu, Reduction reduction, DType type, std::int64_t elements);
  void enqueue(const kernels::CollectiveArgs& args) override;
  int extra_roundings() const override { return gpu_->world().nodes() - 1; }

 private:
  Gpu* gpu_;
  std::int64_t run_elements_;
  std::int64_t runs_;
  ncclComm_t rail_;
  NodeCollective scatter_;
  std::unique_ptr<NodeCollective> gather_;
  Tensor share_;
};

// The allreduce of ours that suits this size and these ranks. Needs HierarchicalReducer::obstacle to find none.
std::unique_ptr<Reducer> make_allreduce(Gpu& gpu, DType type, std::int64_t elements);
// The same for a reduce-scatter whose input is symmetric, of a multiple of the ranks.
std::unique_ptr<Reducer> make_reduce_scatter(Gpu& gpu, DType type, std::int64_t elements);

}  // namespace moebench
