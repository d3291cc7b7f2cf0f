#include "commands/compare/command.hpp"

#include <future>
#include <iostream>

#include "commands/compare/gate.hpp"
#include "commands/compare/render.hpp"
#include "results/read.hpp"
#include "support/output_file.hpp"
#include "support/text.hpp"

namespace moebench {
namespace compare {
namespace {

std::optional<double> percent_flag(const Arguments& arguments, const std::string& flag, double most) {
  const std::optional<std::string> text = arguments.text(flag);
  if (!text) return std::nullopt;
  const std::optional<double> percent = parse_percent(*text, most);
  if (!percent) throw InputError("{} takes a percentage from 0 to {}, not '{}'", flag, most, *text);
  return percent;
}

GateOptions gate_options(const Arguments& arguments) {
  GateOptions options{.filters = arguments.texts("--filter"),
                      .force = arguments.has("--force"),
                      .allow_missing = arguments.has("--allow-missing")};
  if (const auto path = arguments.text("--thresholds")) options.limits = read_threshold_file(*path);
  const LimitChanges from_flags{.threshold_percent = percent_flag(arguments, "--threshold", kMostThresholdPercent),
                                .floor_us = arguments.number("--floor", 0, kMostFloorUs),
                                .noise_cap_percent = percent_flag(arguments, "--noise-cap", kMostThresholdPercent),
                                .tail_percent = percent_flag(arguments, "--tail", kMostThresholdPercent),
                                .min_sol_percent = percent_flag(arguments, "--min-sol", 100)};
  from_flags.apply_to(options.limits.defaults);
  return options;
}

std::vector<OutputPath> gate_outputs(const Arguments& arguments) {
  std::vector<OutputPath> outputs;
  for (const char* flag : {"--markdown", "--json", "--junit"}) {
    if (const auto path = arguments.text(flag)) outputs.push_back({flag, *path});
  }
  return outputs;
}

void write_judgement(const Judgement& judgement, const std::vector<OutputPath>& outputs, bool all) {
  write_outputs(outputs, [&](const OutputPath& output) {
    if (output.flag == "--markdown") return judgement_markdown(judgement, all);
    return output.flag == "--json" ? judgement_json(judgement) : judgement_junit(judgement);
  });
  table_stream_beside(outputs) << judgement_text(judgement, all) << std::flush;
}

ExitCode run_compare(const Arguments& arguments) {
  const GateOptions options = gate_options(arguments);
  const std::vector<std::string> sides = arguments.texts("RUNS");
  const std::optional<std::string> variants = arguments.text("--variants");
  if (variants && sides.size() != 1)
    throw InputError("--variants compares within one file or folder, but got {}", sides.size());
  if (sides.empty() || sides.size() > 2 || (sides.size() == 1 && !variants && !options.limits.sets_min_sol())) {
    throw InputError(
        "compare takes BASE and NEW, or one of them with --min-sol or --variants, but got {}; "
        "put repeated runs in a folder",
        sides.empty() ? "none" : "'" + join(sides, "', '") + "'");
  }
  const std::vector<std::string> base = sides.size() == 2 ? result_paths(sides.front()) : std::vector<std::string>{};
  const std::vector<std::string> now = result_paths(sides.back());

  std::vector<std::string> inputs = arguments.texts("--thresholds");
  inputs.insert(inputs.end(), base.begin(), base.end());
  inputs.insert(inputs.end(), now.begin(), now.end());
  const std::vector<OutputPath> outputs = gate_outputs(arguments);
  check_outputs(outputs, inputs);

  // Parsing takes most of the time, so the two sides are read at once.
  std::future<std::vector<Run>> reading = std::async(read_runs, now);
  std::vector<Run> base_runs = read_runs(base);
  const std::vector<Run> new_runs = reading.get();
  const Judgement judgement = variants ? judge_variants(new_runs, variants_named(*variants, new_runs), options)
                                       : judge(std::move(base_runs), new_runs, options);
  write_judgement(judgement, outputs, arguments.has("--all"));
  return judgement.exit_code;
}

}  // namespace
}  // namespace compare

Command compare_command() {
  const compare::Limits defaults;
  return {
      .name = "compare",
      .summary = "Gate a run on earlier runs or on the speed of light, or one variant on another",
      .examples = {"moebench compare base.json new.json",
                   "moebench compare nightly/ new.json --thresholds limits.json --markdown gate.md --junit gate.xml",
                   "moebench compare run.json --variants nccl,one-shot",
                   "moebench compare new.json --min-sol 70 --filter 'gather-scatter/*tokens=16384'"},
      .flags = {{"RUNS", "[BASE] NEW", "Each a result file, or a folder of repeated or nightly runs", true},
                {"--variants", "A,B", "Judge variant B against variant A in each case of NEW; takes no BASE"},
                {"--threshold", "PERCENT",
                 fmt::format("Slow-down that is allowed (default {})", defaults.threshold_percent)},
                {"--floor", "US",
                 fmt::format("Slow-down in microseconds that is always allowed (default {})", defaults.floor_us)},
                {"--noise-cap", "PERCENT",
                 fmt::format("The most that the base's noise adds to those (default {})", defaults.noise_cap_percent)},
                {"--tail", "PERCENT",
                 fmt::format("Further slow-down allowed to the 90th percentile (default {})", defaults.tail_percent)},
                {"--min-sol", "PERCENT", "Least percent of speed of light for each kernel; needs no BASE"},
                {"--thresholds", "FILE", "These limits by id pattern, as JSON"},
                {"--filter", "PATTERN", "Gate only the ids that contain this; * and ? are wildcards", true},
                {"--allow-missing", "", "Do not fail on cases that NEW lacks"},
                {"--force", "", "Compare although hardware, transport or method differ"},
                {"--all", "", "List every case, not only those that changed"},
                {"--markdown", "FILE", "Write a summary for a pull request; - is standard output"},
                {"--json", "FILE", "Write every finding as JSON"},
                {"--junit", "FILE", "Write every finding as JUnit XML"}},
      .run = compare::run_compare};
}

}  // namespace moebench
