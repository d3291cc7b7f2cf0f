// The right outputs of dispatch and combine on one rank, from the seeds alone.
#pragma once

#include <cstdint>
#include <vector>

#include "benchmarks/dispatch_combine/workload.hpp"
#include "harness/benchmark.hpp"

namespace moebench::dispatch_combine {

// Sums of squares over some fp8 rows: of what the cast changed, and of the rows themselves.
struct CastError {
  double change = 0;
  double signal = 0;
};

class ExchangeOracle {
 public:
  ExchangeOracle() = default;
  ExchangeOracle(const ExchangeWorkload& workload, const Inputs& inputs, int rank);

  const Deliveries& deliveries() const { return deliveries_; }
  Source x(int rank) const;
  Source noise(int rank) const;  // of the stand-in experts
  float weight(int rank, std::size_t pair) const;
  // A choice's expert, counted from this rank's first; -1 if it is not on this rank.
  int local_id(int rank, std::size_t pair) const;
  const std::vector<Deliveries::Sender>& own_bin(int bin) const;

  // The row after each bin's last must be untouched too, where it is among the bin's first `poisoned_rows`.
  Verdict check_received(Device& device, const Received& received, std::int64_t poisoned_rows) const;
  // `experts_read_rows` as in StandInExperts. A term may have been rounded `roundings` times before the last sum.
  Verdict check_combined(Device& device, const Matrix& y, bool experts_read_rows, int roundings = 0) const;
  CastError measure_cast(Device& device, const Received& received) const;

 private:
  Verdict check_payloads(Device& device, const Received& received, std::int64_t poisoned_rows) const;
  Verdict check_origins(Device& device, const Received& received) const;
  Verdict check_choices(Device& device, const Received& received) const;

  ExchangeShape shape_;
  std::uint64_t seed_ = 0;
  int rank_ = 0;
  Deliveries deliveries_;
};

}  // namespace moebench::dispatch_combine
