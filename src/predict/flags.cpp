#include "predict/flags.hpp"

#include <algorithm>

#include "results/display.hpp"
#include "results/read.hpp"
#include "support/text.hpp"

namespace moebench::predict {
namespace {

std::vector<std::string> files_of(const Arguments& arguments, const std::string& flag) {
  std::vector<std::string> files;
  for (const std::string& given : arguments.texts(flag)) {
    for (std::string& path : result_paths(given)) files.push_back(std::move(path));
  }
  return files;
}

}  // namespace

std::vector<Flag> shared_flags() {
  return {{"--ranks-per-node", "N", "GPUs that reach each other without the network (default: the profile's)"},
          {"--routing", "KIND|FILE", "uniform (default), balanced, zipf:S, hot-rank, or a file of real counts"},
          {"--calibrate", "RESULTS", "Fit the constants to a result file, or a folder of them", true},
          {"--json", "FILE", "Write all figures as JSON; - is standard output"},
          {"--csv", "FILE", "Write all figures as CSV; - is standard output"}};
}

Setup setup_from(const Arguments& arguments, Hardware hardware) {
  const auto domain = arguments.size("--ranks-per-node", 1, kMostRanks).value_or(default_domain(hardware));
  return {std::move(hardware), static_cast<int>(domain),
          parse_routing(arguments.text("--routing").value_or("uniform"))};
}

std::vector<std::int64_t> ascending_sizes(const Arguments& arguments, const std::string& flag, std::int64_t most,
                                          std::vector<std::int64_t> fallback) {
  std::vector<std::int64_t> values = arguments.sizes(flag, 1, most, std::move(fallback));
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

std::vector<Measurement> measurements_from(const Arguments& arguments, const std::string& flag, bool as_shipped,
                                           std::string& gpu) {
  const std::vector<std::string> paths = files_of(arguments, flag);
  ResultFile all;
  for (const std::string& path : paths) {
    ResultFile file = read_result_file(path);
    if (measurements_of(file).empty()) continue;
    const std::string named = field_text(file.context.facts, "gpu");
    const std::string measured_on = named.empty() ? "an unnamed GPU" : named;
    if (!gpu.empty() && measured_on != gpu) {
      throw InputError("'{}' is from {}, but the other results are from {}", path, printable(measured_on),
                       printable(gpu));
    }
    gpu = measured_on;
    all.context = file.context;
    std::move(file.results.begin(), file.results.end(), std::back_inserter(all.results));
  }
  if (all.results.empty()) {
    throw InputError(
        "'{}' has no stage timed on a GPU that the ranks do not share; measure some with: moebench fused-moe {}--json "
        "FILE",
        join(paths, "', '"), as_shipped ? "--as-shipped " : "");
  }
  std::vector<Measurement> measurements = measurements_for(as_shipped, measurements_of(all));
  if (measurements.empty()) {
    throw InputError("'{}' was measured with --as-shipped; give that flag here too", join(paths, "', '"));
  }
  return measurements;
}

std::vector<OutputPath> checked_outputs(const Arguments& arguments) {
  std::vector<OutputPath> outputs;
  for (const char* flag : {"--json", "--csv"}) {
    if (arguments.has(flag)) outputs.push_back({flag, arguments.required_text(flag)});
  }
  std::vector<std::string> inputs = files_of(arguments, "--calibrate");
  for (const std::string& file : files_of(arguments, "--check-on")) inputs.push_back(file);
  add_named_inputs(arguments, {"--model", "--hardware", "--routing", "--placement"}, inputs);
  check_outputs(outputs, inputs);
  return outputs;
}

}  // namespace moebench::predict
