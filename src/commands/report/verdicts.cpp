// What `compare` said of the runs.
#include <fmt/core.h>

#include "commands/report/html.hpp"
#include "commands/report/sections.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench::report {
namespace {

std::string runs_text(const std::vector<std::string>& files) {
  return files.size() == 1 ? files.front() : count_text(files.size(), "run");
}

// The operator and the variant, and below them the params, with spaces so that they can wrap.
std::string id_html(const std::string& id) {
  const std::vector<std::string> parts = split(id, '/');
  if (parts.size() < 4) return markup_text(id);
  const std::string params = join({parts.begin() + 2, parts.end() - 1}, ",");
  return html_two_lines(operator_title({.benchmark = parts[0], .op = parts[1]}) + ": " + parts.back(),
                        join(split(params, ','), " "));
}

std::vector<std::string> finding_row(const GateFinding& finding) {
  return {id_html(finding.id), html_badge(finding.result, "bad") + html_two_lines("", finding.note),
          html_two_lines(finding.new_us ? figure_text(*finding.new_us) : "-",
                         finding.base_us ? "from " + figure_text(*finding.base_us) : "")};
}

}  // namespace

std::string verdicts_html(const std::vector<GateVerdict>& verdicts) {
  std::string html;
  for (const GateVerdict& verdict : verdicts) {
    std::string text = "From " + verdict.label;
    if (!verdict.new_variant.empty()) {
      text += fmt::format(", which judged {} against {} in {}", verdict.new_variant, verdict.base_variant,
                          runs_text(verdict.new_files));
    } else {
      if (!verdict.new_files.empty()) text += ", which judged " + runs_text(verdict.new_files);
      if (!verdict.base_files.empty()) text += " against " + runs_text(verdict.base_files);
    }
    if (!verdict.objections.empty()) text += ": " + join(verdict.objections, "; ");
    if (verdict.judges_these_runs) {
      html += html_banner(verdict.passed ? "good" : "bad", "Gate: " + verdict.line + ".", text + ".");
    } else {
      html += html_banner("warn", "The gate judged other runs than these.", text + ": " + verdict.line + ".");
    }
  }
  return html;
}

std::string gate_failures_html(const std::vector<GateVerdict>& verdicts) {
  constexpr std::size_t kOpenFailures = 8;
  std::string html;
  for (const GateVerdict& verdict : verdicts) {
    std::vector<std::vector<std::string>> rows;
    for (const GateFinding& finding : verdict.findings) {
      if (finding.fails) rows.push_back(finding_row(finding));
    }
    if (rows.empty()) continue;
    if (verdicts.size() > 1) html += "<h3>" + markup_text(verdict.label) + "</h3>\n";
    html += html_table({"Record", "Result", "Time, us"}, rows, kOpenFailures);
  }
  return html;
}

}  // namespace moebench::report
