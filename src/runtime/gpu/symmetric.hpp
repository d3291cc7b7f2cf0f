// Symmetric memory: an allocation that every rank of a node makes, and that all of them map, through CUDA IPC or
// as a window of NCCL.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/common/peers.hpp"
#include "runtime/communicator.hpp"
#include "runtime/gpu/nccl.hpp"

namespace moebench {

// Letting go of it is local and frees nothing: the block returns to its pool.
using SymmetricMemory = std::shared_ptr<const kernels::Peers>;

// Keeps blocks for reuse, because mapping them is slow and freeing them needs all ranks.
class SymmetricPool {
 public:
  explicit SymmetricPool(const Communicator& node) : node_(&node) {}

  // New blocks are windows of this communicator of the node's ranks, which must outlive the pool.
  void use_windows(ncclComm_t communicator) { windows_ = communicator; }

  // Collective. The memory is zero on all ranks when this returns on any.
  SymmetricMemory take(std::int64_t bytes, const kernels::WaitBound& bound, cudaStream_t stream);
  // Collective. Frees the idle blocks if the pool holds more than `keep_bytes`.
  void trim(std::int64_t keep_bytes);

 private:
  struct Block {
    std::shared_ptr<kernels::Peers> peers;
    std::int64_t bytes = 0;
    std::unique_ptr<NcclWindow> window;  // null with CUDA IPC
  };

  bool idle_everywhere(const Block& block) const;
  Block map_with_ipc(std::int64_t bytes) const;
  Block map_as_window(std::int64_t bytes) const;

  const Communicator* node_;
  ncclComm_t windows_ = nullptr;
  std::vector<Block> blocks_;
};

}  // namespace moebench
