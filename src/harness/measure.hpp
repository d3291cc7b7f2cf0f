// The one loop that verifies, times and records a case. benchmark.hpp lists its steps.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "harness/agreement.hpp"
#include "harness/plan.hpp"

namespace moebench {

struct Bench {
  Device& device;
  const Agreement& agreement;
  Hardware hardware;
  double timeout_seconds = 0;
  // The plug-in's variant whose step is running, for the watchdog's thread.
  mutable std::atomic<const Variant*> running_plugin = nullptr;
};

struct Measured {
  std::vector<Record> records;  // one per variant, the same on all ranks but for `details`
  std::string fatal;            // why the job cannot go on: after a failed call, ranks may disagree on protocol state
};

// Collective.
Measured measure_case(const Bench& bench, const PlannedCase& planned);

}  // namespace moebench
