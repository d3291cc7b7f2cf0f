// The owner of one expert-parallel exchange: its buffer and its transport, on a GPU or on the CPU.
// kernels/dispatch/layout.hpp describes the shape and the arguments. All calls are collective.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "kernels/dispatch/layout.hpp"
#include "runtime/device.hpp"

namespace moebench {

using kernels::CombineArgs;
using kernels::DispatchArgs;
using kernels::ExchangeMode;
using kernels::ExchangePhase;
using kernels::ExchangeShape;
using kernels::RowLists;

// The CPU ignores all but spare_bytes and sent_bytes, and uses MPI.
struct ExchangeOptions {
  bool peer_memory = true;  // inside a node; NCCL reaches all other ranks
  // NCCL carries whole segments, full or not. That costs wire bytes, but no count has to reach the host.
  bool padded = false;
  int sms = 0;                   // the most multiprocessors to take; 0 for this rank's whole share
  std::int64_t spare_bytes = 0;  // more room in the buffer, for a zero-copy input that leaves the received rows intact
  // Not 0 if dispatch gets rows of so many bytes, such as ones that are cast already, and carries them as they are.
  // A multiple of 16 and at most 2 x hidden; the shape must not be fp8. They arrive packed.
  int sent_bytes = 0;
};

// What a dispatch leaves, in the device's memory. The addresses never change, and the contents last until this rank's
// next dispatch. In throughput mode there is one bin.
struct Received {
  std::byte* rows = nullptr;              // [bins, shape.bin_rows()] rows, sent_shape().row_pitch() bytes apart
  std::int32_t* counts = nullptr;         // [bins]
  kernels::RowOrigin* origins = nullptr;  // one per row
  std::int32_t* ids = nullptr;            // throughput mode: [rows, top_k] local experts, -1 for all others
  float* weights = nullptr;               // throughput mode: [rows, top_k], 0 where the id is -1
  int bins = 0;
};

class Exchange {
 public:
  virtual ~Exchange() = default;

  // On a GPU these only enqueue, unless needs_host().
  virtual void dispatch(const DispatchArgs& args, ExchangePhase phase) = 0;
  // Low-latency mode: y[t] = sum over j of weights[t, j] x the row of (t, ids[t, j]).
  // Throughput mode: y[t] = the sum of the rows that t's ranks return.
  virtual void combine(const CombineArgs& args, ExchangePhase phase) = 0;
  // Low-latency mode. Fills the lists' arrays from the latest dispatch.
  virtual void list_rows(const RowLists& lists) = 0;
  // Makes the lists deliver, if that is possible on all ranks.
  virtual void try_to_deliver(RowLists& /*lists*/) {}
  // Whether a dispatch waits for the device mid-way, and so cannot be captured in a graph.
  virtual bool needs_host() const { return false; }
  // Whether a token travels once to each other node, and its answers from there are added and rounded before they
  // return.
  virtual bool forwards() const { return false; }
  // Changes ExchangeOptions::padded, from the next dispatch on.
  virtual void set_padded(bool /*padded*/) {}
  virtual std::byte* buffer() const = 0;

  const ExchangeShape& shape() const { return shape_; }
  // The shape as dispatch sees it, with the rows of ExchangeOptions::sent_bytes.
  const ExchangeShape& sent_shape() const { return sent_shape_; }
  Received received() const;
  void poison_returned_rows(Device& device) const;
  std::byte* spare() const { return buffer() + layout_.bytes; }
  std::int64_t buffer_bytes() const { return layout_.bytes; }

 protected:
  // Throws an InputError for a shape that is too large.
  Exchange(const ExchangeShape& shape, const ExchangeOptions& options, int rank, int peers);
  const kernels::ExchangeLayout& layout() const { return layout_; }

 private:
  ExchangeShape shape_;
  ExchangeShape sent_shape_;
  kernels::ExchangeLayout layout_;
  int rank_;
};

// Why ExchangeOptions::peer_memory cannot be had here; nothing if it can.
std::optional<std::string> exchange_peers_missing(Device& device);
// The memory that an exchange takes when `peers` ranks reach each other, without spare bytes.
double exchange_memory_bytes(const ExchangeShape& shape, int peers);

std::unique_ptr<Exchange> make_exchange(Device& device, const ExchangeShape& shape,
                                        const ExchangeOptions& options = {});

}  // namespace moebench
