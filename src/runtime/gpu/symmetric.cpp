#include "runtime/gpu/symmetric.hpp"

#include <algorithm>

#include "runtime/device.hpp"
#include "runtime/gpu/cuda.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

// cudaMalloc packs smaller allocations into one block, and an IPC handle would expose all of it.
constexpr std::int64_t kBlockGranule = std::int64_t{2} << 20;

// Importers close their mappings before the owner frees.
void unmap_and_free(const kernels::Peers& peers, const Communicator& node) {
  for (int peer = 0; peer < peers.size; ++peer) {
    if (peer != peers.rank && peers.base[peer] != nullptr) cudaIpcCloseMemHandle(peers.base[peer]);
  }
  node.barrier();
  cudaFree(peers.base[peers.rank]);
}

}  // namespace

bool SymmetricPool::idle_everywhere(const Block& block) const {
  return !node_->any(block.peers.use_count() > 1);
}

SymmetricPool::Block SymmetricPool::map_with_ipc(std::int64_t bytes) const {
  auto peers = std::make_shared<kernels::Peers>();
  peers->rank = node_->rank();
  peers->size = node_->size();
  void* mine = nullptr;
  if (node_->any(cudaMalloc(&mine, bytes) != cudaSuccess)) {
    cudaGetLastError();
    cudaFree(mine);
    throw OutOfMemory("out of GPU memory for {} of symmetric memory", format_bytes(static_cast<double>(bytes)));
  }
  peers->base[peers->rank] = static_cast<std::byte*>(mine);

  cudaIpcMemHandle_t handle{};
  cudaError_t error = peers->size > 1 ? cudaIpcGetMemHandle(&handle, mine) : cudaSuccess;
  const std::vector<cudaIpcMemHandle_t> handles = node_->all_gather(handle);
  for (int peer = 0; peer < peers->size && error == cudaSuccess; ++peer) {
    if (peer == peers->rank) continue;
    void* mapped = nullptr;
    error = cudaIpcOpenMemHandle(&mapped, handles[peer], cudaIpcMemLazyEnablePeerAccess);
    if (error == cudaSuccess) peers->base[peer] = static_cast<std::byte*>(mapped);
  }
  const std::string failure = node_->first_message(error == cudaSuccess ? "" : cudaGetErrorString(error));
  if (!failure.empty()) {
    cudaGetLastError();
    unmap_and_free(*peers, *node_);
    throw RunError("no peer access through CUDA IPC ({})", failure);
  }
  return {peers, bytes, nullptr};
}

SymmetricPool::Block SymmetricPool::map_as_window(std::int64_t bytes) const {
  auto window = std::make_unique<NcclWindow>(*node_, windows_, bytes);
  auto peers = std::make_shared<kernels::Peers>();
  peers->rank = node_->rank();
  peers->size = node_->size();
  const auto address = [&](int peer) { return static_cast<std::byte*>(window->peer(peer)); };
  if (peers->wide()) peers->stride = address(1) - address(0);
  bool mapped = true;
  for (int peer = 0; peer < peers->size; ++peer) {
    if (peer < kernels::kMaxPeers) peers->base[peer] = address(peer);
    mapped = mapped && address(peer) != nullptr && address(peer) == peers->at<std::byte>(peer);
  }
  if (node_->any(!mapped)) {
    throw RunError("no peer access through NCCL's windows (NCCL_DEBUG=INFO shows why; or try --peer-memory ipc)");
  }
  return {peers, bytes, std::move(window)};
}

SymmetricMemory SymmetricPool::take(std::int64_t bytes, const kernels::WaitBound& bound, cudaStream_t stream) {
  // Kernels of an earlier user of a block may still run, on any rank, until all have met here.
  check_cuda(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  bytes = static_cast<std::int64_t>(node_->max(static_cast<double>(bytes)));
  const std::int64_t wanted = round_up(std::max<std::int64_t>(bytes, 1), kBlockGranule);
  auto block = std::find_if(blocks_.begin(), blocks_.end(), [&](const Block& candidate) {
    return candidate.bytes >= wanted && candidate.bytes <= 4 * wanted && idle_everywhere(candidate);
  });
  if (block == blocks_.end()) {
    block = blocks_.insert(blocks_.end(), windows_ != nullptr ? map_as_window(wanted) : map_with_ipc(wanted));
  }
  block->peers->bound = bound;
  check_cuda(cudaMemsetAsync(block->peers->at<std::byte>(node_->rank()), 0, bytes, stream), "cudaMemset");
  check_cuda(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  node_->barrier();
  return block->peers;
}

void SymmetricPool::trim(std::int64_t keep_bytes) {
  std::int64_t held = 0;
  for (const Block& block : blocks_) held += block.bytes;
  if (held <= keep_bytes) return;
  for (auto block = blocks_.begin(); block != blocks_.end();) {
    if (!idle_everywhere(*block)) {
      ++block;
      continue;
    }
    if (block->window) {
      // Unlike cudaFree, NCCL unmaps without waiting for kernels.
      cudaDeviceSynchronize();
      node_->barrier();
    } else {
      unmap_and_free(*block->peers, *node_);
    }
    block = blocks_.erase(block);
  }
}

}  // namespace moebench
