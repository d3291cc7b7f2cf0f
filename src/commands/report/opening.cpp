// What a reader needs before any figure: which model on which hardware, when, and what the times leave out.
#include <fmt/core.h>

#include <map>
#include <set>

#include "commands/report/html.hpp"
#include "commands/report/sections.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench::report {
namespace {

using Names = std::vector<std::string>;

void add_name(Names& names, const std::string& name) {
  if (!name.empty() && std::ranges::find(names, name) == names.end()) names.push_back(name);
}

std::string listed(Names names) {
  constexpr std::size_t kMostNames = 8;
  if (names.size() <= kMostNames) return join(names, ", ");
  const std::size_t more = names.size() - kMostNames;
  names.resize(kMostNames);
  return fmt::format("{} and {} more", join(names, ", "), more);
}

Names models_of(const std::vector<MergedCase>& cases) {
  Names models;
  for (const MergedCase& item : cases) add_name(models, field_text(item.shape().params, "model"));
  return models;
}

const std::vector<MergedCase>& measured_of(const Report& report) {
  return report.measured.empty() ? report.links : report.measured;
}

// Estimates are the subject of a page only where it has no measurements.
const std::vector<MergedCase>& subject_of(const Report& report) {
  return measured_of(report).empty() ? report.estimated : measured_of(report);
}

Names hardware_of(const std::vector<MergedCase>& cases) {
  Names names;
  for (const MergedCase& item : cases) {
    add_name(names, item.shape().device == "cpu" ? "CPU" : field_text(item.context->facts, "gpu"));
  }
  return names;
}

// "NVIDIA H100 (2, 8 ranks)", a line for each setting.
std::string settings_html(const std::vector<MergedCase>& cases) {
  Names lines;
  for (const CaseGroup& group : group_by(cases, [](const MergedCase& item) { return item.setting; })) {
    std::set<int> counts;
    for (const MergedCase* item : group) counts.insert(item->shape().ranks);
    Names ranks;
    for (const int count : counts) ranks.push_back(std::to_string(count));
    lines.push_back(markup_text(
        fmt::format("{} ({} rank{})", group.front()->setting, listed(ranks), *counts.rbegin() == 1 ? "" : "s")));
  }
  return join(lines, "<br>");
}

// Of the files that the times come from.
std::string dates_html(const std::vector<MergedCase>& cases) {
  constexpr std::size_t kDayLength = 10;
  std::set<std::string> days;
  Names commits;
  for (const MergedCase& item : cases) {
    days.insert(field_text(item.context->facts, "date").substr(0, kDayLength));
    add_name(commits, field_text(item.context->facts, "commit"));
  }
  days.erase("");
  std::string text = days.empty() ? "not recorded" : *days.begin();
  if (days.size() > 1) text += " to " + *days.rbegin();
  return markup_text(commits.empty() ? text : text + ", moebench " + listed(commits));
}

// The records' remarks under `key`, each with the models that it is about.
Names remarks_of(const Report& report, const std::string& key) {
  std::map<std::string, Names> models_of_remark;
  for (const auto* cases : {&report.measured, &report.estimated}) {
    for (const MergedCase& item : *cases) {
      for (const Record& record : item.records) {
        const std::string remark = field_text(record.details, key);
        const std::string model = field_text(record.params, "model");
        const std::string quant = field_text(record.params, "quant");
        if (!remark.empty())
          add_name(models_of_remark[remark],
                   model.empty() || quant.empty() ? model : fmt::format("{} in {}", model, quant));
      }
    }
  }
  Names lines;
  for (const auto& [remark, models] : models_of_remark) {
    lines.push_back(markup_text((models.empty() ? "" : "Of " + listed(models) + ": ") + remark + "."));
  }
  return lines;
}

Names left_out_of(const Report& report) {
  Names lines = remarks_of(report, "not_measured");
  std::size_t skipped = 0;
  for (const ReportSource& source : report.inputs->measured) {
    skipped += std::ranges::count(source.file.results, Status::skipped, &Record::status);
  }
  if (skipped > 0) lines.push_back(fmt::format(R"(<a href="#untimed">{}</a>.)", count_text(skipped, "skipped record")));
  const auto crosses_gpus = [](const MergedCase& item) {
    return item.shape().ranks > 1 && item.shape().device != "cpu" && item.shape().transport != "shared-gpu";
  };
  if (measured_of(report).empty()) {
    lines.emplace_back("Anything: these are estimates.");
  } else if (std::ranges::none_of(report.measured, crosses_gpus) && std::ranges::none_of(report.links, crosses_gpus)) {
    lines.emplace_back("Communication between GPUs.");
  }
  lines.emplace_back("Attention and the rest of the model: a time is that of one MoE layer, or of a part of one.");
  return lines;
}

}  // namespace

std::string default_title(const Report& report) {
  const Names models = models_of(subject_of(report));
  const Names hardware = hardware_of(subject_of(report));
  if (hardware.empty()) return "moebench report";
  if (report.measured.empty() && !report.links.empty()) return "Links on " + listed(hardware);
  const std::string subject = models.empty() || models.size() > 2 ? "MoE layers" : join(models, " and ");
  return fmt::format("{} on {}{}", subject, listed(hardware), report.measured.empty() ? ", estimated" : "");
}

std::string opening_html(const Report& report) {
  if (subject_of(report).empty()) return "";
  const Names models = models_of(subject_of(report));
  std::string facts =
      html_fact("Model", models.empty() ? "none named; each case gives its shape" : markup_text(listed(models)));
  if (const std::vector<MergedCase>& measured = measured_of(report); !measured.empty()) {
    facts += html_fact("Measured on", settings_html(measured)) + html_fact("Date", dates_html(measured));
  }
  if (!report.estimated.empty()) {
    const std::string of_models = listed(models_of(report.estimated));
    facts += html_fact("Estimates",
                       markup_text(of_models.empty() ? "" : of_models + ": ") + settings_html(report.estimated));
  }
  facts += html_fact("Not measured", join(left_out_of(report), "<br>"));
  if (const Names assumed = remarks_of(report, "assumed"); !assumed.empty()) {
    facts += html_fact("Assumed", join(assumed, "<br>"));
  }
  return "<dl class=\"card\">" + facts + "</dl>\n";
}

}  // namespace moebench::report
