// The flags that every benchmark takes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/domain.hpp"
#include "support/arguments.hpp"

namespace moebench {

// How cases are measured. The runs of a suite may differ in these.
struct Method {
  std::optional<int> samples;  // without it, up to kDefaultSamples within the budget
  int warmup = 2;
  std::optional<double> budget_seconds;
  std::uint64_t seed = 1;
  bool graph = true;
  bool cold = true;
  bool portable = false;
  bool sustained = false;
  bool profile = false;

  static Method from(const Arguments& arguments);
};
std::vector<Flag> method_flags();

// --op, --variant and --filter.
std::vector<Flag> selection_flags();
Flag filter_flag();

// What holds for the whole process.
struct JobSettings {
  std::string device;  // "auto", "gpu" or "cpu"
  double timeout_seconds = 60;
  int ranks_per_node = 0;
  PeerMemory peer_memory = PeerMemory::automatic;
  bool dry_run = false;
  bool verbose = false;
  bool anonymous = false;
  std::optional<std::string> hardware;

  static JobSettings from(const Arguments& arguments);
  bool may_touch_gpu() const { return device != "cpu" && !dry_run; }
};
// Without those of the outputs.
std::vector<Flag> job_flags();

}  // namespace moebench
