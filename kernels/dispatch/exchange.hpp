// Expert-parallel dispatch and combine. Rows for peers go straight into the peers' buffers; rows for other ranks go
// through an outbox and an inbox, which the caller carries across with a library. docs/dispatch-combine.md has the
// buffer layout and the protocol.
//
//   dispatch:  [count_bins, all-gather]  dispatch_send  [all-to-all, dispatch_unpack]  dispatch_receive
//   combine:   combine_send  [all-to-all]  combine_receive
//
// The steps in brackets fall away when all ranks are peers; `dispatch` and `combine` then do the rest in fewer
// launches. All ranks make the same calls, each on one stream.
//
// In throughput mode ranks can also forward. A token then crosses the network once for each node, to the rank at its
// source's place there. That rank's dispatch_unpack passes it on to its peers, and its combine_send adds their answers,
// rounds the sum, and sends that back.
//
// Too many tokens, or an id outside [-1, experts), is reported as a fault. Those tokens or ids are left out, and all
// ranks finish that dispatch. While the fault stands this rank's waits give up, so peers may time out in later calls.
#pragma once

#include "kernels/common/launch.hpp"
#include "kernels/common/peers.hpp"
#include "kernels/dispatch/layout.hpp"

namespace moebench::kernels {

struct ExchangeView {
  ExchangeShape shape;
  ExchangeLayout layout;  // exchange_layout(shape, peers.size)
  Peers peers;            // the ranks from first_peer on
  int first_peer = 0;

  // Only when some ranks are not peers. Rank r's messages start r x segment_rows messages into either box.
  std::int32_t* all_counts = nullptr;  // [ranks, bins]
  std::byte* outbox = nullptr;
  std::byte* inbox = nullptr;

  // Optional, on all ranks or on none, and only if can_forward: forwarding_bytes of memory. `layout` must then be that
  // for forwarding. The boxes have a segment for each node, and each row of all_counts ends with the messages to each.
  std::byte* forwarding = nullptr;

  MOEBENCH_HOST_DEVICE bool forwards() const { return forwarding != nullptr; }
  MOEBENCH_HOST_DEVICE int count_columns() const { return shape.bins() + (forwards() ? shape.ranks / peers.size : 0); }
  MOEBENCH_HOST_DEVICE int rank() const { return first_peer + peers.rank; }
  MOEBENCH_HOST_DEVICE bool staged() const { return peers.size < shape.ranks; }
  MOEBENCH_HOST_DEVICE bool is_peer(int other) const { return other >= first_peer && other < first_peer + peers.size; }
  template <typename T>
  MOEBENCH_HOST_DEVICE T* at(int peer_rank, std::int64_t offset) const {
    return peers.at<T>(peer_rank - first_peer, offset);
  }
  template <typename T>
  MOEBENCH_HOST_DEVICE T* own(std::int64_t offset) const {
    return peers.at<T>(peers.rank, offset);
  }
};

cudaError_t dispatch(const ExchangeView& view, const DispatchArgs& args, const Launch& launch);
// Writes this rank's row of all_counts.
cudaError_t count_bins(const ExchangeView& view, const DispatchArgs& args, const Launch& launch);
// Waits until the peers have begun their own send, but not for their rows.
cudaError_t dispatch_send(const ExchangeView& view, const DispatchArgs& args, const Launch& launch);
cudaError_t dispatch_unpack(const ExchangeView& view, const Launch& launch);
cudaError_t dispatch_receive(const ExchangeView& view, const Launch& launch);

// Sets `base` and `unit` so that `lists` delivers. Returns false, and changes nothing, if some rank is no peer or if
// the buffers lie too far apart for 31 bits. Ranks may differ in that, and must agree before any of them delivers.
bool deliver_answers(const ExchangeView& view, RowLists* lists);
// Fills the arrays after a low-latency dispatch. Delivered answers are those of the next combine, which must be whole.
cudaError_t list_rows(const ExchangeView& view, const RowLists& lists, const Launch& launch);

cudaError_t combine(const ExchangeView& view, const CombineArgs& args, const Launch& launch);
// Waits for nobody, unless it forwards. Rows that stay on this rank are read by the receive, so `input` must last until
// then.
cudaError_t combine_send(const ExchangeView& view, const CombineArgs& args, const Launch& launch);
cudaError_t combine_receive(const ExchangeView& view, const CombineArgs& args, const Launch& launch);

}  // namespace moebench::kernels
