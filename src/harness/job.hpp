// A whole job: plans the cases, measures them one by one, and keeps the table and the result files up to date.
#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "harness/plan.hpp"
#include "runtime/watchdog.hpp"

namespace moebench {

struct Job {
  JobSettings settings;
  Arguments output_arguments;
  std::vector<Run> runs;
  std::vector<Run> cpu_runs;             // instead of `runs` on the CPU, if there are any
  std::vector<std::string> input_files;  // which no output may replace
  std::optional<double> budget_seconds;  // after which no further case starts
  std::optional<std::string> resume;     // a result file to go on with
  std::vector<std::string> warnings;     // about the command line, which are told already
  Fields facts;                          // version, commit and command line
  // Loads the plug-ins on this rank, and throws an InputError for a bad one. Empty without any.
  std::function<AddVariants()> load_plugins;
  // Prints what the results show, after the benchmarks' own conclusions. May be empty.
  std::function<void(const ResultFile&, std::ostream&)> conclude;
};

// Collective. Whether the job runs on GPUs.
bool decide_on_gpu(const World& world, const JobSettings& settings);

// Collective; all ranks return the same code.
ExitCode run_job(const World& world, Watchdog& watchdog, const Job& job);

}  // namespace moebench
