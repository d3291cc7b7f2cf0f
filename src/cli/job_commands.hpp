// The subcommands that may open a device: the benchmarks, `suite`, `info` and `advise`.
#pragma once

#include <functional>
#include <vector>

#include "harness/job.hpp"
#include "plugin/library.hpp"

namespace moebench {

struct JobCommand {
  Command description;  // without `run`
  // Reads the flags and the files that they name. Local; may throw an InputError.
  std::function<void(const Arguments&, Job&)> plan;
  // Collective.
  std::function<ExitCode(const World&, Watchdog&, const Job&)> run = run_job;
};

// The commands refer to `list`.
std::vector<JobCommand> job_commands(const std::vector<Benchmark>& list, PythonLoader load_python = nullptr);

}  // namespace moebench
