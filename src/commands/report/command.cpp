#include "commands/report/command.hpp"

#include <iostream>

#include "commands/report/sections.hpp"
#include "results/links.hpp"
#include "results/read.hpp"
#include "support/output_file.hpp"
#include "support/text.hpp"

namespace moebench {
namespace report {
namespace {

std::vector<Plot> all_plots(Plots plots) {
  std::vector<Plot> all;
  for (const auto* section : plots.sections()) all.insert(all.end(), section->begin(), section->end());
  return all;
}

std::string one_plot_svg(const Plots& plots, const std::string& name) {
  std::vector<std::string> names;
  for (const Plot& plot : all_plots(plots)) {
    if (plot.name == name) return plot.svg();
    names.push_back(plot.name);
  }
  const std::optional<std::string> guess = closest_name(name, names);
  throw InputError("unknown plot '{}'{} --list-plots names them all", name,
                   guess ? fmt::format("; did you mean '{}'?", *guess) : ".");
}

// Before the files are read, which can take seconds.
void check_report_output(const Arguments& arguments, const std::vector<std::string>& inputs) {
  const std::string output = arguments.required_text("--output");
  const std::string name = lower_case(output);
  // "report -o *.json" would lose the first file.
  if (name.ends_with(".json"))
    throw InputError("-o names the page to write, and '{}' looks like a result file", output);
  if (name.ends_with(".svg") && !arguments.has("--plot")) {
    throw InputError("an SVG file holds one plot: choose it with --plot NAME; --list-plots names them");
  }
  check_outputs({{"-o", output}}, inputs);
}

ExitCode run_report(const Arguments& arguments) {
  std::vector<std::vector<std::string>> groups;
  std::vector<std::string> paths;
  for (const std::string& given : arguments.texts("FILE")) {
    for (const std::string& path : groups.emplace_back(result_paths(given))) paths.push_back(path);
  }
  if (paths.empty()) throw InputError("report takes at least one result file");
  const bool only_list = arguments.has("--list-plots");
  if (!only_list) check_report_output(arguments, paths);

  const Inputs inputs = read_inputs(groups, arguments.texts("--filter"));
  Report report{&inputs, {}, merge_cases(inputs.estimated)};
  for (MergedCase& item : merge_cases(inputs.measured)) {
    (is_link(item.shape()) ? report.links : report.measured).push_back(std::move(item));
  }
  const Plots plots = make_plots(inputs.measured, report.measured, report.links, report.estimated);
  if (only_list) {
    for (const Plot& plot : all_plots(plots)) std::cout << plot.name << '\n';
    return ExitCode::success;
  }
  const std::optional<std::string> plot = arguments.text("--plot");
  const std::string title = arguments.text("--title").value_or(default_title(report));
  write_output(arguments.required_text("--output"),
               plot ? one_plot_svg(plots, *plot) : report_page(title, report, plots));
  return ExitCode::success;
}

}  // namespace
}  // namespace report

Command report_command() {
  return {
      .name = "report",
      .summary = "Plot result files on one page that works offline",
      .examples = {"moebench report run.json -o report.html", "moebench report old.json new.json -o changes.html",
                   "moebench report nightly/ gate.json -o history.html",
                   "moebench report run.json --plot roofline-flops-nvidia-h200 -o roofline.svg"},
      .flags = {{"FILE", "FILE",
                 "Result files, oldest first, or folders of them; also the JSON of compare, estimate and advise", true},
                {"-o,--output", "FILE", "The page, or with --plot the SVG file; - is standard output"},
                {"--title", "TEXT", "The page's title (default: the model and the GPU)"},
                {"--filter", "PATTERN", "Take only the ids that contain this; * and ? are wildcards", true},
                {"--plot", "NAME", "Write this plot alone, as SVG; the page shows each name below its plot"},
                {"--list-plots", "", "Print the names of the plots"}},
      .run = report::run_report};
}

}  // namespace moebench
