// What a report is made from: result files, and the JSON that `estimate`, `advise` and `compare` write.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "results/record.hpp"

namespace moebench::report {

struct ReportSource {
  std::string label;
  ResultFile file;
  std::set<std::string> imported_ids;  // of the records that moebench did not write

  std::string date() const;
};

// The `device` of a record that stands for an estimate. Its time is that of the stages one after another, and its
// details are `basis`, `winner`, `fits`, `longest_stage` and `not_measured`.
constexpr const char* kEstimated = "estimate";

struct GateFinding {
  std::string id;
  std::string result;
  std::string note;
  bool fails = false;
  std::optional<double> base_us;
  std::optional<double> new_us;
};

struct GateVerdict {
  std::string label;
  bool passed = false;
  std::string line;  // "PASS: 66 same, 2 faster"
  std::vector<std::string> base_files;
  std::vector<std::string> new_files;
  std::string base_variant;  // these two are empty unless one variant was judged against another
  std::string new_variant;
  std::vector<std::string> objections;  // to whole files: incomplete, or not comparable
  std::vector<GateFinding> findings;
  bool judges_these_runs = false;  // the times that it judged are the latest measured ones
};

struct Inputs {
  std::vector<ReportSource> measured;
  std::vector<ReportSource> estimated;
  std::vector<GateVerdict> verdicts;
  std::string advice_html;
};

// Each entry of `groups` is one named file, or the files of a folder. These are put in order of date. The filters
// select records and estimates, and leave verdicts and advice whole.
Inputs read_inputs(const std::vector<std::vector<std::string>>& groups, const std::vector<std::string>& filters);

}  // namespace moebench::report
