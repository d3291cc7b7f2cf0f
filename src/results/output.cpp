#include "results/output.hpp"

#include <algorithm>
#include <array>

#include "results/formats.hpp"

namespace moebench {
namespace {

struct OutputFormat {
  const char* flag;
  const char* help;
  std::string (*text)(const ResultFile&);
};

constexpr std::array<OutputFormat, 5> kOutputFormats{{
    {"--json", "Write the result file; - is standard output", to_result_json},
    {"--csv", "Write one CSV row per record, with derived figures", to_result_csv},
    {"--google-benchmark", "Write Google Benchmark JSON", to_google_benchmark},
    {"--github-action-benchmark", "Write JSON for github-action-benchmark (customSmallerIsBetter)",
     to_github_action_benchmark},
    {"--bencher", "Write Bencher Metric Format JSON", to_bencher},
}};

void write_targets(const std::vector<OutputPath>& targets, const ResultFile& file,
                   const std::optional<std::string>& csv = {}) {
  write_outputs(targets, [&](const OutputPath& target) {
    if (csv && target.flag == "--csv") return *csv;
    return std::ranges::find(kOutputFormats, target.flag, &OutputFormat::flag)->text(file);
  });
}

}  // namespace

std::vector<Flag> output_flags() {
  std::vector<Flag> flags;
  flags.reserve(kOutputFormats.size());
  for (const OutputFormat& format : kOutputFormats) flags.push_back({format.flag, "FILE", format.help});
  return flags;
}

Flag anonymous_flag() {
  return {"--anonymous", "", "Leave the names of hosts and the UUIDs of GPUs out of the results"};
}

Outputs::Outputs(const Arguments& arguments, std::vector<std::string> inputs) {
  for (const OutputFormat& format : kOutputFormats) {
    if (arguments.has(format.flag)) targets_.push_back({format.flag, arguments.required_text(format.flag)});
  }
  add_named_inputs(arguments, {"--model", "--routing", "--hardware"}, inputs);
  check_outputs(targets_, inputs);
}

std::ostream& Outputs::table_stream() const {
  return table_stream_beside(targets_);
}

void Outputs::checkpoint(const ResultFile& file) const {
  std::vector<OutputPath> files = targets_;
  std::erase_if(files, [](const OutputPath& target) { return !is_replaceable(target.path); });
  write_targets(files, file);
}

void Outputs::finish(const ResultFile& file, const std::optional<std::string>& csv) const {
  write_targets(targets_, file, csv);
}

}  // namespace moebench
