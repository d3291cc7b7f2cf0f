// An id names a case's params, but not all that decides its work: two layer files or load files may have one name.
// The rest shows in the records' details and costs.
#pragma once

#include <string>
#include <vector>

#include "commands/compare/runs.hpp"

namespace moebench::compare {

struct WorkChange {
  std::string key;
  std::vector<std::string> base;  // the values that occur
  std::vector<std::string> now;
  // The layer or the load file is another one. The other changes also come from another seed, from other ceilings, or
  // from a build that counts the same work better.
  bool other_input = false;
};

// Among the records of one id, between the sides or within one.
std::vector<WorkChange> work_changes(const Repeats& base, const Repeats& now);

}  // namespace moebench::compare
