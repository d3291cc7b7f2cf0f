// One case's tokens and results on this rank, and the exchange that our variants share.
#pragma once

#include <memory>

#include "benchmarks/dispatch_combine/oracle.hpp"
#include "runtime/tensor.hpp"

namespace moebench::dispatch_combine {

// The rows per bin that the experts' answers get: enough for any draw like the one whose fullest bin is given.
std::int64_t answer_rows_for(const ExchangeWorkload& workload, std::int64_t fullest_bin);

class ExchangeProblem final : public Problem {
 public:
  ExchangeProblem(Device& device, const ExchangeWorkload& workload, ExchangeOp op, std::int64_t answer_rows, int sets);

  void load(const Inputs& inputs) override;
  void reset() override { y_.poison(); }
  Verdict verify(int set) override { return verify_y(set, false); }
  // The received rows lie in an exchange. One that merges the answers of a node rounds once more.
  Verdict verify_y(int set, bool merged_by_node) const;

  Device& device() const { return *device_; }
  ExchangeOp op() const { return op_; }
  const ExchangeOracle& oracle() const { return oracle_; }
  std::int64_t answer_rows() const { return answer_rows_; }
  const ExchangeShape& shape() const { return workload_.shape; }
  const Tensor& x() const { return x_; }
  const Tensor& ids() const { return ids_; }
  const Tensor& weights() const { return weights_; }
  const Tensor& y() const { return y_; }

  // Collective. The one over peer memory is made once.
  std::shared_ptr<Exchange> exchange(bool peer_memory);
  DispatchArgs dispatch_args(int set) const;
  CombineArgs combine_args(const Exchange& exchange, bool zero_copy, int set) const;

  // Poisons all that a dispatch writes, and no combine input.
  void poison_received(const Exchange& exchange) const;
  // Answers the received rows, into the combine input of every set.
  void run_experts(const Exchange& exchange, bool zero_copy) const;

 private:
  int tokens() const { return workload_.tokens[device_->world().rank()]; }
  bool answers_fit_in_bins() const;

  Device* device_;
  ExchangeWorkload workload_;
  ExchangeOp op_;
  std::int64_t answer_rows_;
  int sets_;
  ExchangeOracle oracle_;
  Tensor x_;
  Tensor ids_;
  Tensor weights_;
  Tensor answers_;
  Tensor y_;
  std::shared_ptr<Exchange> shared_exchange_;
};

}  // namespace moebench::dispatch_combine
