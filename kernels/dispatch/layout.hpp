// The shape of an expert-parallel exchange, and where everything lies in a rank's buffer. This header needs no CUDA.
//
// Both modes sort tokens into bins: a bin is an expert in low-latency mode, and a rank in throughput mode. A token goes
// once to each bin that its ids name. A bin's rows are packed, by source rank and then by token.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/common/arithmetic.hpp"
#include "kernels/common/dtype.hpp"

namespace moebench::kernels {

enum class ExchangeMode : std::uint8_t { low_latency, throughput };

// A call is one launch sequence, or a send and then a receive with other work between them.
enum class ExchangePhase : std::uint8_t { whole, send, receive };

constexpr int kScaleChannels = 128;       // share one fp8 scale
constexpr float kLeastMagnitude = 1e-4F;  // scale = max(this, largest magnitude) / 448
// What one call adds to the epoch of the protocol. It is also the most blocks that a launch may have.
constexpr std::uint32_t kEpochStep = 1024;

// Where a received row came from.
struct alignas(16) RowOrigin {
  std::int32_t rank;
  std::int32_t token;
  std::int32_t slot;  // the row of the source's return buffer that takes the answer
  std::int32_t row;   // its own index among the received rows
};

// Where one (token, top-k choice) went.
struct alignas(16) PairRoute {
  std::int16_t rank;  // -1: nowhere
  std::int8_t copy;   // which of the token's messages carries it
  bool first;         // no earlier choice of the token shares that message
  std::int32_t bin;   // among those of `rank`
  std::int32_t position;
  std::int32_t slot;  // as in RowOrigin
};

// The same on all ranks.
struct ExchangeShape {
  ExchangeMode mode = ExchangeMode::low_latency;
  DType type = DType::bf16;  // of tokens, expert outputs and results: bf16 or fp16
  bool fp8 = false;          // dispatch casts to e4m3; needs bf16
  int hidden = 0;
  int experts = 0;
  int top_k = 0;       // at most 32
  int max_tokens = 0;  // per rank
  int ranks = 1;

  MOEBENCH_HOST_DEVICE constexpr bool low_latency() const { return mode == ExchangeMode::low_latency; }
  MOEBENCH_HOST_DEVICE constexpr int bins() const { return low_latency() ? experts : ranks; }
  MOEBENCH_HOST_DEVICE constexpr EvenSplit<int> expert_split() const { return {experts, ranks}; }
  MOEBENCH_HOST_DEVICE constexpr EvenSplit<int> bin_split() const { return {bins(), ranks}; }
  MOEBENCH_HOST_DEVICE constexpr int bin_of(int expert) const {
    return low_latency() ? expert : expert_split().owner(expert);
  }
  // The most bins of any rank, and the rows that each has room for.
  MOEBENCH_HOST_DEVICE constexpr int rank_bins() const { return ceil_div(bins(), ranks); }
  MOEBENCH_HOST_DEVICE constexpr std::int64_t bin_rows() const { return std::int64_t{ranks} * max_tokens; }
  MOEBENCH_HOST_DEVICE constexpr std::int64_t rank_rows() const { return rank_bins() * bin_rows(); }
  // The most messages of one token, and of one rank to another.
  MOEBENCH_HOST_DEVICE constexpr int copies() const { return top_k < bins() ? top_k : bins(); }
  MOEBENCH_HOST_DEVICE constexpr std::int64_t segment_rows() const {
    return std::int64_t{max_tokens} * (top_k < rank_bins() ? top_k : rank_bins());
  }

  // An fp8 row is followed by its scales.
  MOEBENCH_HOST_DEVICE constexpr int scales() const { return fp8 ? ceil_div(hidden, kScaleChannels) : 0; }
  MOEBENCH_HOST_DEVICE constexpr int scale_offset() const { return round_up(hidden, 16); }
  MOEBENCH_HOST_DEVICE constexpr int payload_bytes() const {
    return fp8 ? round_up(scale_offset() + 4 * scales(), 16) : 2 * hidden;
  }
  // Bytes from one received row to the next. A 16-bit row always fits, so experts can answer in place.
  MOEBENCH_HOST_DEVICE constexpr int row_pitch() const {
    if (!fp8) return 2 * hidden;
    return payload_bytes() > 2 * hidden ? payload_bytes() : round_up(2 * hidden, 16);
  }

  // A message that a library carries: the payload, a RowOrigin, and in throughput mode the ids and the weights.
  MOEBENCH_HOST_DEVICE constexpr int origin_offset() const { return round_up(payload_bytes(), 16); }
  MOEBENCH_HOST_DEVICE constexpr int ids_offset() const { return origin_offset() + 16; }
  MOEBENCH_HOST_DEVICE constexpr int staged_bytes() const {
    return ids_offset() + (low_latency() ? 0 : round_up(8 * top_k, 16));
  }
  // A message to a whole node has the ids among all experts, and after the weights each choice's position on its rank.
  MOEBENCH_HOST_DEVICE constexpr int forwarded_bytes() const { return ids_offset() + round_up(12 * top_k, 16); }
  // A row on its way back.
  MOEBENCH_HOST_DEVICE constexpr int returned_bytes() const { return round_up(2 * hidden, 16); }
  // Of the outbox, and of the inbox: a segment for each rank.
  constexpr std::int64_t staging_bytes() const {
    return ranks * segment_rows() * (staged_bytes() > returned_bytes() ? staged_bytes() : returned_bytes());
  }
};

// Byte offsets in the buffer of each rank.
struct ExchangeLayout {
  static constexpr std::int64_t kSignalBytes = 2048;  // the counters and flags come first

  std::int64_t packets = 0;  // [peers, ceil(bins / 2)]: each peer's rows per bin
  std::int64_t counts = 0;   // int32 [rank_bins]
  std::int64_t routes = 0;   // PairRoute [max_tokens, top_k]
  std::int64_t origins = 0;  // RowOrigin [rank_rows]
  std::int64_t ids = 0;      // int32 [rank_rows, top_k]; throughput mode
  std::int64_t weights = 0;  // fp32 [rank_rows, top_k]; throughput mode
  std::int64_t slots = 0;    // the return buffer: [2, max_tokens x copies] rows that peers push back
  std::int64_t rows = 0;     // [rank_bins, bin_rows] received rows
  std::int64_t bytes = 0;    // of the whole buffer
};

// `peers` ranks reach each other's buffers. Ranks that forward (exchange.hpp) get answers for every node's tokens.
constexpr ExchangeLayout exchange_layout(const ExchangeShape& shape, int peers, bool forwards) {
  std::int64_t end = ExchangeLayout::kSignalBytes;
  const auto take = [&end](std::int64_t bytes) {
    const std::int64_t start = end;
    end += round_up(bytes, 256);
    return start;
  };
  const std::int64_t tokens = shape.max_tokens;
  const std::int64_t choices = shape.low_latency() ? 0 : shape.rank_rows() * shape.top_k;
  ExchangeLayout layout;
  layout.packets = take(std::int64_t{16} * peers * ceil_div(shape.bins(), 2));
  layout.counts = take(std::int64_t{4} * shape.rank_bins());
  layout.routes = take(16 * tokens * shape.top_k);
  layout.origins = take(16 * shape.rank_rows());
  layout.ids = take(4 * choices);
  layout.weights = take(4 * choices);
  layout.slots =
      take(peers > 1 ? 2 * tokens * (forwards ? shape.ranks / peers : 1) * shape.copies() * shape.returned_bytes() : 0);
  layout.rows = take(shape.rank_rows() * shape.row_pitch());
  layout.bytes = end;
  return layout;
}

constexpr ExchangeLayout exchange_layout(const ExchangeShape& shape, int peers) {
  return exchange_layout(shape, peers, false);
}

// Whether ranks in nodes of `peers` can forward.
constexpr bool can_forward(const ExchangeShape& shape, int peers) {
  return !shape.low_latency() && peers > 1 && peers < shape.ranks && shape.ranks % peers == 0;
}
// Of ExchangeView::forwarding: the routes of each node's messages, and where this rank's own choices went.
constexpr std::int64_t forwarding_bytes(const ExchangeShape& shape, int peers) {
  return std::int64_t{shape.max_tokens} * shape.top_k *
         (shape.ranks / peers * sizeof(PairRoute) + sizeof(std::int32_t));
}

// The symmetric memory that a rank needs when all ranks lie in one node.
constexpr std::int64_t exchange_buffer_bytes(const ExchangeShape& shape) {
  return exchange_layout(shape, shape.ranks).bytes;
}

// Whether the kernels' 16-bit ranks and 32-bit indices, of rows and of their 256-channel parts, can hold this shape.
constexpr bool exchange_shape_valid(const ExchangeShape& shape) {
  constexpr std::int64_t kMostRows = 1 << 30;
  return (shape.type == DType::bf16 || (shape.type == DType::fp16 && !shape.fp8)) && shape.hidden > 0 &&
         shape.hidden <= 1 << 20 && shape.experts > 0 && shape.experts <= 4096 && shape.top_k > 0 &&
         shape.top_k <= 32 && shape.max_tokens >= 0 && shape.ranks > 0 && shape.ranks <= 4096 &&
         shape.rank_rows() * ceil_div(shape.hidden, 256) <= kMostRows &&
         std::int64_t{shape.max_tokens} * shape.top_k <= kMostRows;
}

struct DispatchArgs {
  const void* x = nullptr;            // [tokens, hidden]
  const std::int32_t* ids = nullptr;  // [tokens, top_k]; -1 is no expert
  const float* weights = nullptr;     // [tokens, top_k]; read in throughput mode only
  int tokens = 0;                     // may differ between ranks
};

// Answers the latest dispatch.
struct CombineArgs {
  // One 16-bit row for each received row: that of (bin, position) lies (bin x bin_rows + position) x pitch bytes in.
  const void* input = nullptr;
  std::int64_t bin_rows = 0;
  std::int64_t pitch = 0;
  // `input` lies in the exchange's buffer, with the same offset, bin_rows and pitch on all ranks, and peers read it
  // there. It must then stay unchanged until this rank's next dispatch has been sent.
  bool zero_copy = false;
  const float* weights = nullptr;  // [tokens, top_k]; read in low-latency mode only
  void* y = nullptr;               // [tokens, hidden]
  int tokens = 0;                  // as in the dispatch
  // There is no input: earlier kernels of every rank have stored the answers where `list_rows` said.
  bool delivered = false;
};

// The rows of a low-latency dispatch as a grouped GEMM takes them. A position counts them bin after bin.
struct RowLists {
  std::int32_t* offsets = nullptr;  // [the rank's bins + 1]: each bin's first position
  std::int32_t* rows = nullptr;     // [ranks x segment_rows]: the received row of each position
  std::int32_t* answers = nullptr;  // the same: its answer goes so many times `unit` bytes after `base`
  std::byte* base = nullptr;
  int unit = 0;
  bool delivers = false;  // answers go straight to their sources' return buffers; else over the received rows
};

}  // namespace moebench::kernels
