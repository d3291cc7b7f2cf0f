// Each case's time in microseconds, in a table for each model and hardware, with the whole layer first.
#include <fmt/core.h>

#include <tuple>

#include "commands/report/html.hpp"
#include "commands/report/labels.hpp"
#include "commands/report/peers.hpp"
#include "commands/report/sections.hpp"
#include "commands/report/standing.hpp"
#include "results/display.hpp"
#include "results/method.hpp"

namespace moebench::report {
namespace {

using Cells = std::vector<std::string>;

bool is_whole_layer(const MergedCase* item) {
  return item->shape().op == "layer";
}

std::string time_cell(const Record& record, const std::string& remark) {
  return fmt::format("<b>{}</b>{}", figure_text(record.time_us.median), html_two_lines("", remark));
}

Cells measured_cells(const MergedCase& item) {
  const Record& best = item.records[item.best()];
  const Derived& figures = item.figures[item.best()];
  std::string variant = variant_title(best);
  if (best.device != "cpu" && best.cache == "warm") variant += ", warm cache";
  if (best.device != "cpu" && has_unknown_method(best)) variant += ", method unknown";
  if (find_field(best.details, "throttling") != nullptr) variant += ", throttled";
  Cells cells{time_cell(best, variant), "-", figures.percent_of_sol ? html_meter(*figures.percent_of_sol) : "-"};
  if (const Record* baseline = item.best_baseline(); baseline != nullptr && baseline != &best) {
    const std::string unfair = why_no_headline(item);
    const std::string method = field_text(baseline->details, kPeerMethod);
    cells[1] = html_two_lines(
        figure_text(baseline->time_us.median),
        baseline->variant + (method.empty() ? "" : ", " + method) + (unfair.empty() ? "" : " (" + unfair + ")"));
  }
  return cells;
}

Cells estimated_cells(const MergedCase& item) {
  const Record& record = item.shape();
  const std::string winner = field_text(record.details, "winner");
  std::string remark = winner == "tie" ? "tie" : "";
  if (!winner.empty() && winner == field_text(record.params, "parallel")) remark = "the faster split";
  return {time_cell(record, field_text(record.details, "basis")),
          markup_text(field_text(record.details, "longest_stage")),
          field_text(record.details, "fits") == "false" ? html_badge("does not fit") : remark};
}

// A row names its size, and all that is not the default or does not follow from the model.
Cells row_labels(const CaseGroup& cases) {
  Cells always{"tokens", "elements", "quant", "parallel", "shard_of", "mode",
               "phase",  "launch",   "pace",  "path",     "ranks",    "nodes"};
  if (find_field(cases.front()->shape().params, "model") == nullptr) {
    always.insert(always.end(), {"hidden", "intermediate", "experts", "top_k"});
  }
  std::vector<Fields> traits;
  for (const MergedCase* item : cases) {
    const Fields& own = traits.emplace_back(traits_of(item->shape(), "", {"model"}));
    if (field_text(own, "dtype") != "bf16") always.emplace_back("dtype");
    if (field_text(own, "routing") != "uniform") always.emplace_back("routing");
  }
  return telling_labels(traits, always);
}

std::string case_table(const CaseGroup& cases, const Cells& columns, Cells (*cells_of)(const MergedCase&)) {
  constexpr std::size_t kOpenCases = 10;
  const auto order = [](const MergedCase* item) { return std::tuple(item->shape().ranks, size_of(item->shape())); };
  std::vector<Cells> rows;
  for (CaseGroup& of_operator :
       split_group(cases, [](const MergedCase& item) { return "op " + operator_title(item.shape()); })) {
    std::stable_sort(of_operator.begin(), of_operator.end(), [&](auto* a, auto* b) { return order(a) < order(b); });
    const Cells labels = row_labels(of_operator);
    for (std::size_t i = 0; i < labels.size(); ++i) {
      Cells& row = rows.emplace_back(cells_of(*of_operator[i]));
      row.insert(row.begin(), html_two_lines(operator_title(of_operator[i]->shape()), labels[i]));
    }
  }
  return html_table(columns, rows, kOpenCases);
}

std::string case_tables(const std::vector<MergedCase>& cases, const Cells& columns,
                        Cells (*cells_of)(const MergedCase&)) {
  constexpr std::size_t kOpenTables = 3;
  constexpr std::size_t kMostTables = 100;
  CaseGroup all;
  for (const MergedCase& item : cases) all.push_back(&item);
  std::stable_partition(all.begin(), all.end(), is_whole_layer);
  std::vector<CaseGroup> groups = split_group(
      all, [](const MergedCase& item) { return field_text(item.shape().params, "model") + "\n" + item.setting; });
  std::stable_partition(groups.begin(), groups.end(),
                        [](const CaseGroup& group) { return !caption_for(group, "", "").flagged; });
  std::string open;
  std::string folded;
  for (std::size_t i = 0; i < std::min(groups.size(), kMostTables); ++i) {
    const std::string model = field_text(groups[i].front()->shape().params, "model");
    (i < kOpenTables ? open : folded) += setting_heading(groups[i], model) + case_table(groups[i], columns, cells_of);
  }
  if (groups.size() > kMostTables) {
    folded += fmt::format("<p>{} more are not listed; --filter selects them.</p>\n", groups.size() - kMostTables);
  }
  return folded.empty() ? open : open + html_fold(count_text(groups.size() - kOpenTables, "more table"), folded, false);
}

}  // namespace

std::string setting_heading(const CaseGroup& cases, const std::string& model) {
  const Caption caption = caption_for(cases, "", "");
  return fmt::format("<h3>{}{}</h3>\n", model.empty() ? "" : markup_text(model) + ": ",
                     caption.flagged ? html_badge(caption.setting) : markup_text(caption.setting));
}

std::string times_html(const std::vector<MergedCase>& cases) {
  return case_tables(cases, {"Case", "Time, us", "Baseline, us", "Of speed of light"}, measured_cells);
}

std::string estimates_html(const std::vector<MergedCase>& cases) {
  return case_tables(cases, {"Case", "Time, us", "Longest stage", "Remark"}, estimated_cells);
}

}  // namespace moebench::report
