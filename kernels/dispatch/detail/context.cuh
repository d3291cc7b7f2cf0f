// An ExchangeView with all that the host can work out beforehand. These kernels last a few microseconds and all 32
// warps of a block run their set-up, so each integer division there would show in the time.
#pragma once

#include <algorithm>

#include "kernels/dispatch/exchange.hpp"

namespace moebench::kernels::exchange {

// Divides numbers in [0, 2^31) by a multiplication.
class Divisor {
 public:
  explicit Divisor(int value) : value_(value) {
    while (std::int64_t{1} << shift_ < value) ++shift_;
    magic_ = static_cast<unsigned>((((std::uint64_t{1} << shift_) - value) << 32U) / value + 1);
  }

  MOEBENCH_HOST_DEVICE int value() const { return value_; }
  __device__ int quotient(int n) const { return static_cast<int>((__umulhi(n, magic_) + n) >> shift_); }
  __device__ int remainder(int n) const { return n - quotient(n) * value_; }

 private:
  int value_;
  unsigned magic_ = 0;
  unsigned shift_ = 0;
};

// An EvenSplit without divisions.
class QuickSplit {
 public:
  explicit QuickSplit(EvenSplit<int> split)
      : small_(split.total / split.parts),
        large_parts_(split.total % split.parts),
        by_small_(std::max(small_, 1)),
        by_large_(small_ + 1) {}

  __device__ int count(int part) const { return small_ + (part < large_parts_ ? 1 : 0); }
  __device__ int first(int part) const { return part * small_ + min(part, large_parts_); }
  __device__ int owner(int index) const {
    return index < large_parts_ * (small_ + 1) ? by_large_.quotient(index) : by_small_.quotient(index - large_parts_);
  }

 private:
  int small_;
  int large_parts_;
  Divisor by_small_;
  Divisor by_large_;
};

struct Context : ExchangeView {
  explicit Context(const ExchangeView& view)
      : ExchangeView(view),
        experts(shape.expert_split()),
        bins(shape.bin_split()),
        top_k(shape.top_k),
        copies(shape.copies()),
        row_pitch(shape.row_pitch()),
        staged_bytes(shape.staged_bytes()),
        segment_rows(shape.segment_rows()),
        node_size(peers.size),
        nodes(forwards() ? shape.ranks / peers.size : 1),
        count_pitch(count_columns()) {}

  // These are only for ranks that forward. A choice's message is twice its number in its node's segment, plus 1 for the
  // token's first choice of that node; or -1 where it goes to no other node.
  __device__ PairRoute* forwarded_routes(int node, int message) const {
    return reinterpret_cast<PairRoute*>(forwarding) + (std::int64_t{node} * shape.max_tokens + message) * shape.top_k;
  }
  __device__ std::int32_t* choice_messages() const {
    return reinterpret_cast<std::int32_t*>(forwarded_routes(nodes, 0));
  }
  __device__ bool is_forwarded(int rank) const { return forwards() && rank >= 0 && !is_peer(rank); }

  QuickSplit experts;  // over the ranks
  QuickSplit bins;
  Divisor top_k;
  int copies;
  int row_pitch;
  int staged_bytes;
  std::int64_t segment_rows;
  Divisor node_size;
  int nodes;  // 1 without forwarding
  int count_pitch;
};

}  // namespace moebench::kernels::exchange
