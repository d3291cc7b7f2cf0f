// What a kernel knows of the other ranks in its node, and how it reports a fault to the host.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/common/arithmetic.hpp"

namespace moebench::kernels {

constexpr int kMaxPeers = 8;         // whose copies may lie anywhere
constexpr int kMaxDomainPeers = 72;  // whose copies lie evenly spaced, as in an NCCL window

enum class FaultKind : std::uint8_t {
  none,
  cancelled,           // the host asked all waits to end
  peer_timeout,        // value: the peer (counted within the node) that was waited for
  local_timeout,       // a wait for another block of the same rank
  too_many_tokens,     // value: the count that was given
  index_out_of_range,  // value: the index or expert id
};

// A fault is one word, so that a single store publishes it.
MOEBENCH_HOST_DEVICE constexpr std::uint64_t encode_fault(FaultKind kind, std::int32_t value) {
  return static_cast<std::uint64_t>(kind) << 32U | static_cast<std::uint32_t>(value);
}
constexpr FaultKind fault_kind(std::uint64_t fault) {
  return static_cast<FaultKind>(fault >> 32U);
}
constexpr std::int32_t fault_value(std::uint64_t fault) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(fault));
}

// Bounds every wait. `fault` lies in mapped host memory and starts as 0. Once it is set, every wait that does not
// succeed at once gives up, so the rest of a stream or graph drains quickly and its results are void.
struct WaitBound {
  std::uint64_t timeout_ns = 0;
  std::uint64_t* fault = nullptr;
};

// One symmetric allocation: `base[r]` is rank r's copy as mapped into this process. All copies have the same size,
// are aligned to 256 bytes, and are zero before their first use.
struct Peers {
  int rank = 0;
  int size = 1;
  std::byte* base[kMaxPeers] = {};
  WaitBound bound;
  // With more than kMaxPeers ranks, `base` holds the first of them, and rank r's copy lies r x stride bytes after rank
  // 0's.
  std::ptrdiff_t stride = 0;

  MOEBENCH_HOST_DEVICE bool wide() const { return size > kMaxPeers; }
  template <typename T>
  MOEBENCH_HOST_DEVICE T* at(int peer, std::size_t offset = 0) const {
    const int listed = peer & (kMaxPeers - 1);
    return reinterpret_cast<T*>(base[listed] + (peer - listed) * stride + offset);
  }
};

}  // namespace moebench::kernels
