// The page of a report, and those of its sections that are tables. A section with nothing to say is empty.
#pragma once

#include <string>
#include <vector>

#include "commands/report/dataset.hpp"
#include "commands/report/plots.hpp"

namespace moebench::report {

// Refers to the inputs.
struct Report {
  const Inputs* inputs = nullptr;
  std::vector<MergedCase> measured;  // without the links, which would fill the tables
  std::vector<MergedCase> estimated;
  std::vector<MergedCase> links;
};

std::string report_page(const std::string& title, const Report& report, const Plots& plots);

// "qwen3-30b-a3b on NVIDIA H100".
std::string default_title(const Report& report);
// The models, the hardware, the date and what the times leave out.
std::string opening_html(const Report& report);
std::string verdicts_html(const std::vector<GateVerdict>& verdicts);
std::string warnings_html(const std::vector<ReportSource>& sources);

std::string times_html(const std::vector<MergedCase>& cases);
std::string estimates_html(const std::vector<MergedCase>& cases);
std::string gate_failures_html(const std::vector<GateVerdict>& verdicts);
std::string summary_html(const std::vector<MergedCase>& cases);
std::string changes_html(const std::vector<ReportSource>& sources);
std::string untimed_html(const std::vector<ReportSource>& sources);
std::string files_html(const std::vector<ReportSource>& sources, bool open);

// Names the hardware of the cases, after `model` if that is not empty.
std::string setting_heading(const CaseGroup& cases, const std::string& model);
// `values` are positive, and not empty.
double geometric_mean(const std::vector<double>& values);

}  // namespace moebench::report
