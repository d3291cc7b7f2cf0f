#include "commands/report/plots.hpp"

#include <fmt/core.h>

#include "commands/report/labels.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench::report {
namespace {

// Safe in a URL fragment and on a command line.
std::string slug_of(const std::string& text) {
  std::string slug;
  for (const char letter : lower_case(text)) {
    if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) {
      slug += letter;
    } else if (!slug.empty() && slug.back() != '-') {
      slug += '-';
    }
  }
  return slug;
}

void complete_titles(std::vector<Plot>& plots) {
  for (const auto& namesakes : group_by(plots, [](const Plot& plot) { return "title " + plot.title; })) {
    std::vector<Fields> traits;
    for (const Plot* plot : namesakes) traits.push_back(plot->traits);
    const std::vector<std::string> labels = telling_labels(traits, {"model", "tokens", "elements"});
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (!labels[i].empty()) plots[namesakes[i] - plots.data()].title += ": " + labels[i];
    }
  }
}

}  // namespace

Plots make_plots(const std::vector<ReportSource>& sources, const std::vector<MergedCase>& measured,
                 const std::vector<MergedCase>& links, const std::vector<MergedCase>& estimated) {
  Plots plots{history_plots(sources),   choice_plots(measured, 2), choice_plots(estimated, 1), size_plots(measured),
              roofline_plots(measured), stage_plots(measured),     rank_plots(measured),       link_plots(links)};
  std::unordered_map<std::string, int> uses;
  for (auto* section : plots.sections()) {
    complete_titles(*section);
    for (Plot& plot : *section) {
      plot.name = slug_of(plot.name);
      if (const int use = ++uses[plot.name]; use > 1) plot.name += fmt::format(".{}", use);
    }
  }
  return plots;
}

std::vector<CaseGroup> size_sweeps(const std::vector<MergedCase>& cases) {
  std::vector<CaseGroup> sweeps = group_by(cases, [](const MergedCase& item) {
    const std::string size = size_param(item.shape());
    return join({operator_title(item.shape()), size, params_key(item.shape(), size), item.setting}, "\n");
  });
  for (CaseGroup& sweep : sweeps) {
    std::stable_sort(sweep.begin(), sweep.end(),
                     [](const auto* a, const auto* b) { return size_of(a->shape()) < size_of(b->shape()); });
  }
  return sweeps;
}

std::string size_param(const Record& record) {
  for (const char* key : {"tokens", "elements"}) {
    if (parse_number(field_text(record.params, key)).value_or(0) > 0) return key;
  }
  return "";
}

double size_of(const Record& record) {
  return parse_number(field_text(record.params, size_param(record))).value_or(0);
}

Caption caption_for(const Record& record, const std::string& setting, std::string title, std::string subtitle) {
  Caption caption{std::move(title), std::move(subtitle), setting,
                  record.device == "cpu" || record.device == kEstimated || record.transport == "shared-gpu"};
  if (record.device == "cpu") caption.setting += ": no claim about GPU speed";
  if (record.device == kEstimated) caption.setting += ", not measured";
  return caption;
}

Caption caption_for(const CaseGroup& cases, std::string title, std::string subtitle) {
  const Record& shape = cases.front()->shape();
  Caption caption = caption_for(shape, cases.front()->setting, std::move(title), std::move(subtitle));
  if (shape.device == "cpu") return caption;
  const auto warm = std::count_if(cases.begin(), cases.end(), [](const auto* c) { return c->shape().cache == "warm"; });
  if (warm > 0) caption.setting += warm == std::ssize(cases) ? ", warm cache" : ", partly warm cache";
  return caption;
}

std::string plot_name(const Record& record, const std::string& without, const std::string& kind) {
  std::string name = operator_title(record);
  for (const auto& [key, value] : record.params) {
    if (key != without) name += " " + to_text(value);
  }
  return fmt::format("{} r{} {}", name, record.ranks, kind);
}

Series& series_named(std::vector<Series>& all, const std::string& name, Stroke stroke) {
  const auto found = std::find_if(all.begin(), all.end(), [&](const Series& series) { return series.name == name; });
  return found != all.end() ? *found : all.emplace_back(Series{name, stroke, {}});
}

Stroke stroke_of(const Record& record) {
  return record.role == Role::kernel ? Stroke::solid : Stroke::dashed;
}

}  // namespace moebench::report
