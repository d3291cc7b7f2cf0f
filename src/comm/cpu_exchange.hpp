// The exchange in plain loops around MPI's all-to-all. It leaves the same layout as the kernels do.
#pragma once

#include <vector>

#include "comm/exchange.hpp"

namespace moebench {

class CpuExchange final : public Exchange {
 public:
  CpuExchange(Device& device, const ExchangeShape& shape, const ExchangeOptions& options);

  // With bad tokens or ids it leaves them out, so that all ranks finish, and then throws a RunError.
  void dispatch(const DispatchArgs& args, ExchangePhase phase) override;
  void combine(const CombineArgs& args, ExchangePhase phase) override;
  void list_rows(const RowLists& lists) override;
  std::byte* buffer() const override { return buffer_.get(); }

 private:
  std::vector<std::vector<int>> sort_tokens(const DispatchArgs& args);
  void send(const DispatchArgs& args);
  void pack(const DispatchArgs& args, int bin, const kernels::RowOrigin& origin);
  void unpack();
  void send_back(const CombineArgs& args);
  void sum(const CombineArgs& args) const;

  const Communicator* ranks_;
  std::shared_ptr<std::byte> buffer_;
  std::string fault_;
  int tokens_ = 0;
  std::vector<int> message_of_choice_;  // its place in the outbox; -1 where the choice adds nothing
  std::vector<std::int64_t> messages_to_;
  std::vector<std::int64_t> messages_from_;
  std::vector<std::int32_t> arrived_rows_;  // in the order of the inbox
  std::vector<std::byte> outbox_;
  std::vector<std::byte> inbox_;
};

}  // namespace moebench
