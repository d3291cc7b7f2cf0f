// A CPU that claims a cache, so that the harness rotates over sets as it does on a GPU.
#pragma once

#include <vector>

#include "harness/measure.hpp"
#include "runtime/cpu.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::test {

class CachedCpu : public Cpu {
 public:
  explicit CachedCpu(double cache_bytes) : Cpu(test::world()), cache_bytes_(cache_bytes) {}

  double cache_bytes() const override { return cache_bytes_; }

  std::vector<Record> measure(const PlannedCase& planned) {
    constexpr double kTimeoutSeconds = 60;
    const Agreement agreement(world());
    return measure_case({*this, agreement, {}, kTimeoutSeconds}, planned).records;
  }

 private:
  double cache_bytes_;
};

}  // namespace moebench::test
