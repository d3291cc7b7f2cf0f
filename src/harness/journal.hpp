// Rank 0's record of a job: prints each case as it finishes, and keeps the result files up to date.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "harness/job_outputs.hpp"
#include "harness/progress.hpp"
#include "results/table.hpp"

namespace moebench {

// The watchdog's thread may close it at any time.
class Journal {
 public:
  // `start` holds the context, and any records of an earlier run, which has `finished` so many of the `cases`. `table`
  // expects the others. No case starts after `deadline`, a time of monotonic_seconds().
  Journal(const JobOutputs& outputs, Table table, ResultFile start, std::size_t finished, std::size_t cases,
          double deadline);

  void start_case(std::string name);
  // Replaces the case's earlier records, except those that are wrong: trying again must not hide one.
  void add_case(std::vector<Record> records);
  // An empty reason means that the job is complete. Later calls do nothing.
  void close(const std::string& incomplete_reason);
  const ResultFile& file() const { return file_; }

 private:
  void keep_progress_fresh(const std::stop_token& stop);

  std::mutex mutex_;
  const JobOutputs* outputs_;
  Table table_;
  Progress progress_;
  ResultFile file_;
  std::size_t cases_;
  std::size_t finished_;
  std::set<std::string> earlier_cases_;
  double next_checkpoint_ = 0;
  bool closed_ = false;
  std::jthread ticker_;  // the last member, so that it ends before the others do
};

}  // namespace moebench
