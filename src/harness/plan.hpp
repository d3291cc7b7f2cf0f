// From a benchmark and its flags to the list of cases that a job runs.
#pragma once

#include <functional>
#include <vector>

#include "harness/benchmark.hpp"
#include "harness/settings.hpp"

namespace moebench {

// One subcommand with its flags; a suite has several.
struct Run {
  const Benchmark* benchmark = nullptr;
  Arguments arguments;
  std::string origin;  // put before its errors: "suite 'a.json', run 2: "
};

struct PlannedCase {
  const Benchmark* benchmark = nullptr;
  Method method;
  Case definition;  // with only the variants that were selected

  // A record with everything that the plan knows.
  Record blank_record(const Placement& placement, const Hardware& hardware) const;
  std::string id_of(const Variant& variant, const std::vector<int>& node_of_rank) const;
};

// `blank` with the name, role and details of `variant`.
Record for_variant(Record blank, const Variant& variant);

// The flags that a run of `benchmark` takes, without those of the job.
std::vector<Flag> run_flags(const Benchmark& benchmark);

// Adds the variants of plug-ins to a case.
using AddVariants = std::function<void(const Request&, Case&)>;

// A case that several runs name is kept once. The cases may refer to `runs`. Throws an InputError for bad flags, and
// for two cases that have one id and different work.
std::vector<PlannedCase> plan_cases(const std::vector<Run>& runs, const std::vector<int>& node_of_rank, bool gpu,
                                    const AddVariants& add_variants = {});

// A warning for each flag of the run that none of its operators uses.
std::vector<std::string> ignored_flags(const Run& run);

}  // namespace moebench
