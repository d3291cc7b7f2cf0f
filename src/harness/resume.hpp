// Going on with the result file of a job that ended early.
#pragma once

#include <string>
#include <vector>

#include "harness/plan.hpp"

namespace moebench {

class EarlierRun {
 public:
  // Throws an InputError for a file that holds a record which `cases` do not name.
  EarlierRun(const std::string& path, const std::vector<PlannedCase>& cases, const std::vector<int>& node_of_rank);

  // A byte for each case: whether it lacks a record, or has one that failed. Variants are sampled in turn, so a case is
  // measured again as a whole.
  const std::string& cases_left() const { return cases_left_; }

  // The earlier records under `now`, with the first run's date and command. A file has one context, so this throws an
  // InputError if the build, the hardware, the ranks or the seed differ.
  ResultFile continued_in(Context now) const;
  // Throws an InputError if a record's case has other work now, as after a change to a load file.
  void refuse_changed_work(const std::vector<PlannedCase>& cases, const Placement& placement,
                           const Hardware& hardware) const;
  // The NCCL_* and CUDA_* settings that differ, and whether the ranks have moved. A new allocation may well do both.
  std::vector<std::string> changed_settings(const Context& now) const;

 private:
  std::string path_;
  ResultFile file_;
  std::string cases_left_;
};

}  // namespace moebench
