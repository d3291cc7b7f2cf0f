// The exchange on a GPU: our kernels between peers, and around NCCL for all other ranks.
#pragma once

#include "comm/exchange.hpp"
#include "kernels/dispatch/exchange.hpp"
#include "runtime/gpu/gpu.hpp"

namespace moebench {

class GpuExchange final : public Exchange {
 public:
  GpuExchange(Gpu& gpu, const ExchangeShape& shape, const ExchangeOptions& options);

  void dispatch(const DispatchArgs& args, ExchangePhase phase) override;
  void combine(const CombineArgs& args, ExchangePhase phase) override;
  void list_rows(const RowLists& lists) override;
  void try_to_deliver(RowLists& lists) override;
  bool needs_host() const override { return view_.staged() && !padded_; }
  bool forwards() const override { return view_.forwards(); }
  void set_padded(bool padded) override { padded_ = padded; }
  std::byte* buffer() const override { return view_.own<std::byte>(0); }

 private:
  void allocate_staging();
  void gather_counts(const DispatchArgs& args);
  std::int64_t messages(int source, int destination) const;
  std::int64_t all_counts_bytes() const;
  void carry(bool back);

  Gpu* gpu_;
  kernels::Launch launch_;
  kernels::ExchangeView view_;
  bool padded_;
  SymmetricMemory symmetric_;
  std::shared_ptr<std::byte> ordinary_;  // the buffer, when this rank has no peers

  ncclComm_t nccl_ = nullptr;
  std::shared_ptr<std::byte> staging_, forwarding_;
  PinnedMemory host_counts_;
  Event counts_copied_;
};

}  // namespace moebench
