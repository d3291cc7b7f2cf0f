// The regression gate: one finding for each id, and a verdict on the whole.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/compare/finding.hpp"
#include "commands/compare/limits.hpp"
#include "commands/compare/runs.hpp"
#include "commands/compare/variants.hpp"
#include "support/error.hpp"

namespace moebench::compare {

struct GateOptions {
  LimitRules limits;
  std::vector<std::string> filters;  // id patterns; none takes every id
  bool force = false;                // compare what is not comparable
  bool allow_missing = false;
};

struct Judgement {
  std::vector<std::string> base_files;
  std::vector<std::string> new_files;
  std::optional<VariantPair> variants;  // where one variant was judged against another
  bool has_base = false;
  bool against_itself = false;  // every base run is also a new run
  bool judged_nothing = false;
  std::vector<Finding> findings;          // the worst first; none if the runs are not comparable
  std::vector<std::string> incomplete;    // one line for each such file
  std::vector<std::string> incomparable;  // why not, even when forced
  std::vector<std::string> changes;       // of versions and settings
  std::vector<std::string> notes;
  ExitCode exit_code = ExitCode::success;
};

// Each side has its oldest run first. With no base runs, only the least percent of speed of light is gated.
Judgement judge(std::vector<Run> base, const std::vector<Run>& now, const GateOptions& options);

// Judges one variant against another, in each case of the runs that has either.
Judgement judge_variants(const std::vector<Run>& runs, const VariantPair& variants, const GateOptions& options);

}  // namespace moebench::compare
