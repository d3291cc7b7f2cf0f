// Whether two sets of runs measured the same thing in the same way.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "commands/compare/runs.hpp"

namespace moebench::compare {

// Each entry reads "driver: 570.1 -> 580.2".
struct Differences {
  std::vector<std::string> blocking;  // hardware, method and work: times cannot be compared
  std::vector<std::string> shown;     // versions and settings: what a gate is there to judge
};

Differences context_differences(const std::vector<Run>& base, const std::vector<Run>& now);

// Collects the ids whose device, transport, timing method or work differs between runs.
class RecordDifferences {
 public:
  void add(const Repeats& timed_base, const Repeats& timed_now);
  void add_to(Differences& differences) const;

 private:
  struct Occurrences {
    std::size_t count = 0;
    std::string first_id;
    std::string first_change;
    bool blocks = false;
  };
  std::map<std::string, Occurrences> methods_;  // by change
  std::map<std::string, Occurrences> work_;     // by key, since each case has other values
};

}  // namespace moebench::compare
