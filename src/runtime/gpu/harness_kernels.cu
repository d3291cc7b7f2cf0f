#include <algorithm>

#include "kernels/common/detail/signal.cuh"
#include "runtime/gpu/harness_kernels.hpp"

namespace moebench::kernels {
namespace {

constexpr int kThreads = 256;

unsigned blocks_for(std::int64_t items) {
  return static_cast<unsigned>(std::clamp<std::int64_t>(ceil_div(items, kThreads), 1, 2048));
}

template <typename Visit>
__device__ void for_each_item(std::int64_t items, Visit visit) {
  for (std::int64_t i = blockIdx.x * kThreads + threadIdx.x; i < items; i += gridDim.x * kThreads) visit(i);
}

__global__ void fill_kernel(void* to, Source source, std::int64_t count, std::int64_t first) {
  for_each_item(count, [&](std::int64_t i) { store_number(source.type, to, i, source.at(first + i)); });
}

// As unsigned numbers, -1 is above every piece, and doubles that are not negative order as their bits do.
__global__ void scan_kernel(RowScan scan, ScanResult* result) {
  double max_error = 0;
  for_each_item(scan.pieces(), [&](std::int64_t piece) {
    const PieceResult checked = scan.check(piece, scan.values_of(piece), scan.scale_of(piece));
    max_error = fmax(max_error, checked.max_error);
    if (checked.flaw == PieceResult::Flaw::none) return;
    atomicMin(reinterpret_cast<unsigned long long*>(&result->first_wrong_piece), piece);
  });
  if (max_error > 0) {
    atomicMax(reinterpret_cast<unsigned long long*>(&result->max_error), same_bits<unsigned long long>(max_error));
  }
}

__global__ void checksum_kernel(const void* data, std::int64_t words, std::uint64_t* sum) {
  unsigned long long mine = 0;
  for_each_item(words, [&](std::int64_t word) { mine += checksum_term(data, word); });
  for (int distance = warpSize / 2; distance > 0; distance /= 2) mine += __shfl_down_sync(~0U, mine, distance);
  if (threadIdx.x % warpSize == 0) atomicAdd(reinterpret_cast<unsigned long long*>(sum), mine);
}

__global__ void read_kernel(uint4* zeros, std::int64_t vectors) {
  unsigned seen = 0;
  for_each_item(vectors, [&](std::int64_t i) {
    const uint4 vector = zeros[i];
    seen |= vector.x | vector.y | vector.z | vector.w;
  });
  if (seen != 0) zeros->x = seen;  // never happens, but keeps the loads
}

// Rank r raises word r of every rank to its count of barriers, which it keeps in its own last word. A word only grows,
// so a rank that is already at the next barrier still satisfies this one.
__global__ void node_barrier_kernel(const __grid_constant__ Peers peers) {
  std::uint32_t* mine = peers.at<std::uint32_t>(peers.rank);
  const std::uint32_t epoch = mine[kMaxDomainPeers] + 1;
  __syncthreads();
  const int peer = threadIdx.x;
  if (peer == 0) mine[kMaxDomainPeers] = epoch;
  store_release(peers.at<std::uint32_t>(peer) + peers.rank, epoch);
  wait_for_epoch(peers.bound, peer, mine + peer, epoch);
}

}  // namespace

cudaError_t fill_from_source(void* to, const Source& source, std::int64_t count, std::int64_t first,
                             const Launch& launch) {
  fill_kernel<<<blocks_for(count), kThreads, 0, launch.stream>>>(to, source, count, first);
  return cudaGetLastError();
}

cudaError_t scan_rows(const RowScan& scan, ScanResult* result, const Launch& launch) {
  scan_kernel<<<blocks_for(scan.pieces()), kThreads, 0, launch.stream>>>(scan, result);
  return cudaGetLastError();
}

cudaError_t add_checksum(const void* data, std::int64_t words, std::uint64_t* sum, const Launch& launch) {
  checksum_kernel<<<blocks_for(words), kThreads, 0, launch.stream>>>(data, words, sum);
  return cudaGetLastError();
}

cudaError_t read_through_cache(void* zeros, std::int64_t bytes, const Launch& launch) {
  const std::int64_t vectors = bytes / sizeof(uint4);
  read_kernel<<<blocks_for(vectors), kThreads, 0, launch.stream>>>(static_cast<uint4*>(zeros), vectors);
  return cudaGetLastError();
}

cudaError_t node_barrier(const Peers& peers, const Launch& launch) {
  node_barrier_kernel<<<1, peers.size, 0, launch.stream>>>(peers);
  return cudaGetLastError();
}

}  // namespace moebench::kernels
