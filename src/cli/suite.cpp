#include "cli/suite.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/parser/parser.hpp"
#include "input/embedded.hpp"
#include "input/json.hpp"
#include "input/named_config.hpp"
#include "plugin/library.hpp"
#include "results/output.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr std::size_t kMostRuns = 10'000;
constexpr double kMostSuiteSeconds = 1e7;

// A run is a list of words, or one string of them.
std::vector<std::string> words_of(const nlohmann::json& run) {
  std::vector<std::string> words;
  if (run.is_string()) {
    words = split(run.get<std::string>(), ' ');
    std::erase(words, "");
  } else if (run.is_array()) {
    for (const nlohmann::json& word : run) {
      if (!word.is_string() && !word.is_number()) throw InputError("{} is no word of a command", describe_json(word));
      const std::optional<std::int64_t> whole = word.is_number() ? json_integer(word) : std::nullopt;
      words.push_back(whole ? std::to_string(*whole) : word.is_string() ? word.get<std::string>() : word.dump());
    }
  }
  if (words.empty()) throw InputError(R"(a run is a list such as ["allreduce", "--elements", "1K"])");
  return words;
}

void refuse_job_flags(const std::vector<std::string>& words) {
  for (const std::vector<Flag>& flags : {job_flags(), output_flags(), {plugin_flag()}}) {
    for (const Flag& flag : flags) {
      const auto names_it = [&](const std::string& word) { return word.substr(0, word.find('=')) == flag.name; };
      if (std::ranges::any_of(words, names_it)) {
        throw InputError("{} holds for the whole suite, and belongs on the command line", flag.name);
      }
    }
  }
}

// The file is brought up to date, unless --json names another one.
void plan_resuming(const std::string& path, Job& job) {
  if (job.settings.dry_run) throw InputError("--dry-run lists the whole suite; leave out --resume");
  if (!is_replaceable(path)) throw InputError("--resume takes a result file, not '{}'", path);
  job.resume = path;
  if (!job.output_arguments.has("--json")) job.output_arguments.add("--json", path);
  if (!same_output(path, job.output_arguments.required_text("--json"))) job.input_files.push_back(path);
}

Run read_run(const nlohmann::json& entry, const Arguments& command_line, const std::vector<Benchmark>& known) {
  const std::vector<std::string> words = words_of(entry);
  std::vector<std::string> names;
  for (const Benchmark& benchmark : known) names.push_back(benchmark.name);
  const auto name = std::find(names.begin(), names.end(), match_name("benchmark", words[0], names));
  Run run{&known[name - names.begin()]};
  const std::vector<Flag> flags = run_flags(*run.benchmark);
  refuse_job_flags(words);
  const Arguments own = parse_arguments(*name, flags, {words.begin() + 1, words.end()});
  for (const Flag& flag : flags) {
    const std::string key = flag_key(flag);
    const bool replaced = command_line.has(key) && key != "--budget";  // which there is the whole suite's
    for (const std::string& value : (replaced ? command_line : own).texts(key)) run.arguments.add(key, value);
  }
  return run;
}

std::vector<Run> read_runs(const nlohmann::json& list, const std::string& origin, const Arguments& command_line,
                           const std::vector<Benchmark>& known) {
  if (list.empty() || list.size() > kMostRuns) {
    throw InputError("{} has {} runs; it needs 1 to {}", origin, list.size(), kMostRuns);
  }
  std::vector<Run> runs;
  for (const nlohmann::json& entry : list) {
    const std::string where = fmt::format("{}, run {}: ", origin, runs.size() + 1);
    try {
      runs.push_back(read_run(entry, command_line, known));
    } catch (const InputError& error) {
      throw InputError("{}{}", where, error.what());
    }
    runs.back().origin = where;
  }
  return runs;
}

}  // namespace

void plan_suite(const std::string& name, const Arguments& arguments, const std::vector<Benchmark>& known, Job& job) {
  const ConfigText config = find_config("suites", "suite", name);
  const std::string& origin = config.origin;
  const nlohmann::json suite = parse_json(config.text, origin);
  job.input_files.push_back(name);
  if (suite.is_array()) {
    job.runs = read_runs(suite, origin, arguments, known);
    return;
  }
  const JsonFields fields(suite, origin);
  fields.allow_only({"description", "runs", "cpu_runs"});
  job.runs = read_runs(fields.required_list("runs"), origin, arguments, known);
  if (fields.has("cpu_runs"))
    job.cpu_runs = read_runs(fields.required_list("cpu_runs"), origin + ", cpu_runs", arguments, known);
}

JobCommand suite_command(const std::vector<Benchmark>& list) {
  std::vector<Flag> flags{
      {"suite", "NAME|FILE", "A suite file, or one of: " + join(embedded_config_names("suites"), ", ")},
      {"--model", "NAME|FILE|DIR", "The layer for every run; may repeat", true}};
  flags.push_back(filter_flag());
  flags.push_back({"--budget", "SECONDS", "Start no further case after this long, and leave an incomplete file"});
  flags.push_back({"--resume", "FILE", "Measure only what this incomplete result file lacks, and add it there"});
  for (const Flag& flag : method_flags()) {
    if (flag.name != "--budget") flags.push_back(flag);
  }
  return {{"suite",
           "Run a list of benchmarks as one job",
           {"mpirun -n 8 moebench suite quick --json quick.json", "moebench suite nightly.json --model deepseek-v3",
            "moebench suite full --budget 600 --resume full.json"},
           flags},
          [&list](const Arguments& arguments, Job& job) {
            plan_suite(arguments.required_text("suite"), arguments, list, job);
            job.budget_seconds = arguments.number("--budget", 0, kMostSuiteSeconds);
            if (const auto path = arguments.text("--resume")) plan_resuming(*path, job);
          }};
}

}  // namespace moebench
