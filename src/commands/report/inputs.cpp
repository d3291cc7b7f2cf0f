#include "commands/report/inputs.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <span>

#include "commands/report/advice_section.hpp"
#include "commands/report/estimate_file.hpp"
#include "commands/report/peers.hpp"
#include "input/json.hpp"
#include "results/display.hpp"
#include "results/id_pattern.hpp"
#include "results/read.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace moebench::report {
namespace {

// A file's name, or its whole path where two have the same name.
std::string source_label(const std::string& path, const std::vector<std::vector<std::string>>& groups) {
  const std::filesystem::path name = std::filesystem::path(path).filename();
  const auto has_name = [&](const std::string& other) { return std::filesystem::path(other).filename() == name; };
  std::ptrdiff_t namesakes = 0;
  for (const std::vector<std::string>& paths : groups) namesakes += std::ranges::count_if(paths, has_name);
  return namesakes > 1 ? path : name.string();
}

GateVerdict verdict_from(const JsonFields& top, std::string label) {
  constexpr double kLongestUs = 1e30;
  top.required("passed");
  GateVerdict verdict{.label = std::move(label),
                      .passed = top.boolean("passed").value_or(false),
                      .line = top.required_text("verdict"),
                      .base_files = top.texts("base_files"),
                      .new_files = top.texts("new_files"),
                      .base_variant = top.text("base_variant").value_or(""),
                      .new_variant = top.text("new_variant").value_or(""),
                      .objections = top.texts("not_comparable")};
  for (const std::string& file : top.texts("incomplete")) verdict.objections.push_back("incomplete: " + file);
  for (const nlohmann::json& entry : top.required_list("findings")) {
    const JsonFields fields(entry, fmt::format("{}, finding {}", top.origin(), verdict.findings.size() + 1));
    verdict.findings.push_back({fields.required_text("id"), fields.required_text("result"),
                                fields.text("note").value_or(""), fields.boolean("fails").value_or(false),
                                fields.number("base_us", 0, kLongestUs), fields.number("new_us", 0, kLongestUs)});
  }
  return verdict;
}

// Files get renamed and their names reused, so this goes by the times. The gate takes the median of its new runs, which
// lies within the range of as many of the latest ones.
bool judges_runs(const GateVerdict& verdict, const std::vector<ReportSource>& sources) {
  constexpr double kRounding = 1e-6;
  std::map<std::string, std::vector<double>> times;
  for (const ReportSource& source : sources) {
    for (const Record& record : source.file.results) {
      if (record.status == Status::ok) times[record.id()].push_back(record.time_us.median);
    }
  }
  bool has_times = false;
  bool matched = false;
  for (const GateFinding& finding : verdict.findings) {
    if (!finding.new_us) continue;
    has_times = true;
    const auto found = times.find(finding.id);
    if (found == times.end()) continue;
    std::span<const double> latest = found->second;
    if (!verdict.new_files.empty()) latest = latest.last(std::min(latest.size(), verdict.new_files.size()));
    const auto [least, most] = std::ranges::minmax(latest);
    if (*finding.new_us < least * (1 - kRounding) || *finding.new_us > most * (1 + kRounding)) return false;
    matched = true;
  }
  return matched || !has_times;
}

// moebench names its version in each file, and the role in each record.
ReportSource measured_source(const nlohmann::json& document, const std::string& path, std::string label) {
  ReportSource source{std::move(label), result_file_from(document, path)};
  const bool is_ours = find_field(source.file.context.facts, "moebench") != nullptr;
  const nlohmann::json& entries = document.at("results");
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!is_ours || !JsonFields(entries[i], path).has("role")) source.imported_ids.insert(source.file.results[i].id());
  }
  return source;
}

void add_file(Inputs& inputs, const std::string& path, std::string label) {
  const nlohmann::json document = read_result_document(path);
  if (document.contains("verdict") && document.contains("findings")) {
    inputs.verdicts.push_back(verdict_from(JsonFields(document, file_origin(path, "verdict")), std::move(label)));
  } else if (document.contains("advice")) {
    inputs.advice_html += advice_html(JsonFields(document, file_origin(path, "advice file")));
  } else if (document.contains("estimates")) {
    inputs.estimated.push_back(
        {std::move(label), estimate_file_from(JsonFields(document, file_origin(path, "estimate")))});
  } else {
    inputs.measured.push_back(measured_source(document, path, std::move(label)));
  }
}

void apply_filters(Inputs& inputs, const std::vector<std::string>& filters) {
  std::size_t kept = 0;
  for (auto* sources : {&inputs.measured, &inputs.estimated}) {
    for (ReportSource& source : *sources) {
      std::erase_if(source.file.results, [&](const Record& record) { return !passes_filters(record.id(), filters); });
      kept += source.file.results.size();
    }
  }
  if (kept == 0 && !filters.empty()) throw InputError("no id matches --filter '{}'", join(filters, "', '"));
}

}  // namespace

std::string ReportSource::date() const {
  return field_text(file.context.facts, "date");
}

Inputs read_inputs(const std::vector<std::vector<std::string>>& groups, const std::vector<std::string>& filters) {
  Inputs inputs;
  for (const std::vector<std::string>& paths : groups) {
    const auto earlier = std::ssize(inputs.measured);
    for (const std::string& path : paths) add_file(inputs, path, source_label(path, groups));
    std::stable_sort(inputs.measured.begin() + earlier, inputs.measured.end(),
                     [](const ReportSource& a, const ReportSource& b) { return a.date() < b.date(); });
  }
  for (GateVerdict& verdict : inputs.verdicts) {
    verdict.judges_these_runs = inputs.measured.empty() || judges_runs(verdict, inputs.measured);
  }
  join_peers(inputs.measured);
  apply_filters(inputs, filters);
  return inputs;
}

}  // namespace moebench::report
