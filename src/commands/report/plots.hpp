// The plots of a report, by section.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "commands/report/chart.hpp"
#include "commands/report/dataset.hpp"

namespace moebench::report {

struct Plot {
  std::string name;   // unique in a report; --plot takes it
  std::string topic;  // plots of one topic fold together
  std::string title;  // make_plots adds the model, and the traits that tell it from others of this title
  Fields traits;
  std::function<std::string(const std::string& title)> draw;  // refers to the cases

  std::string svg() const { return draw(title); }
};

struct Plots {
  std::vector<Plot> history;
  std::vector<Plot> choices;
  std::vector<Plot> estimates;
  std::vector<Plot> sizes;
  std::vector<Plot> rooflines;
  std::vector<Plot> stages;
  std::vector<Plot> ranks;
  std::vector<Plot> links;

  auto sections() { return std::array{&sizes, &rooflines, &stages, &ranks, &links, &choices, &history, &estimates}; }
};

Plots make_plots(const std::vector<ReportSource>& sources, const std::vector<MergedCase>& measured,
                 const std::vector<MergedCase>& links, const std::vector<MergedCase>& estimated);

// The parts of make_plots; their names and titles are not yet unique.
std::vector<Plot> history_plots(const std::vector<ReportSource>& sources);
// Only for the cases of which there are at least `least_choices` splits or weight formats.
std::vector<Plot> choice_plots(const std::vector<MergedCase>& cases, std::size_t least_choices);
std::vector<Plot> size_plots(const std::vector<MergedCase>& cases);
std::vector<Plot> roofline_plots(const std::vector<MergedCase>& cases);
std::vector<Plot> stage_plots(const std::vector<MergedCase>& cases);
std::vector<Plot> rank_plots(const std::vector<MergedCase>& cases);
std::vector<Plot> link_plots(const std::vector<MergedCase>& cases);

// Cases that differ in size alone, smallest first.
std::vector<CaseGroup> size_sweeps(const std::vector<MergedCase>& cases);
// "elements" or "tokens"; empty if the record has neither.
std::string size_param(const Record& record);
double size_of(const Record& record);

// Says where the cases ran, and what must be known of all of them.
Caption caption_for(const CaseGroup& cases, std::string title, std::string subtitle);
Caption caption_for(const Record& record, const std::string& setting, std::string title, std::string subtitle);
// The operator, the values of the params and the ranks, and then `kind`.
std::string plot_name(const Record& record, const std::string& without, const std::string& kind);
// The series of that name, added at the end if new.
Series& series_named(std::vector<Series>& all, const std::string& name, Stroke stroke);
Stroke stroke_of(const Record& record);

}  // namespace moebench::report
