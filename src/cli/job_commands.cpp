#include "cli/job_commands.hpp"

#include "cli/advise.hpp"
#include "cli/info.hpp"
#include "cli/suite.hpp"
#include "plugin/variants.hpp"
#include "results/output.hpp"

namespace moebench {
namespace {

JobCommand benchmark_command(const Benchmark& benchmark) {
  return {{benchmark.name, benchmark.summary, benchmark.examples, run_flags(benchmark)},
          [&benchmark](const Arguments& arguments, Job& job) {
            job.runs = {{&benchmark, arguments}};
          }};
}

void take_plugins(JobCommand& command, PythonLoader load_python) {
  command.description.flags.push_back(plugin_flag());
  command.plan = [plan = command.plan, load_python](const Arguments& arguments, Job& job) {
    plan(arguments, job);
    std::vector<PluginSource> sources;
    for (const std::string& path : arguments.texts(plugin_flag().name)) {
      sources.push_back({.name = path, .load_python = load_python});
      job.input_files.push_back(path);
    }
    if (!sources.empty()) job.load_plugins = [sources] { return plugin_variants(sources); };
  };
}

}  // namespace

std::vector<JobCommand> job_commands(const std::vector<Benchmark>& list, PythonLoader load_python) {
  std::vector<JobCommand> commands;
  for (const Benchmark& benchmark : list) commands.push_back(benchmark_command(benchmark));
  commands.push_back(suite_command(list));
  for (JobCommand& command : commands) take_plugins(command, load_python);
  commands.push_back(info_command(list));
  for (JobCommand& command : commands) {
    for (const Flag& flag : job_flags()) command.description.flags.push_back(flag);
    for (const Flag& flag : output_flags()) command.description.flags.push_back(flag);
  }
  commands.push_back(advise_command());  // which has flags of its own for the device and the outputs
  return commands;
}

}  // namespace moebench
