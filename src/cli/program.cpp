#include "cli/program.hpp"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "cli/parser/parser.hpp"
#include "cli/version.hpp"
#include "harness/same_input.hpp"
#include "results/display.hpp"
#include "results/output.hpp"
#include "runtime/mpi_library.hpp"
#include "runtime/open_device.hpp"
#include "support/output_file.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

// What the command line asks for: something that one process does, or a job of all ranks.
struct Invocation {
  std::function<ExitCode()> local;
  const JobCommand* command = nullptr;
  Job job;
  std::vector<SharedInput> flags;
};

// A message may quote a file, whose control characters must not reach the terminal.
void say(const std::string& message) {
  std::cerr << "moebench: " << printable_lines(message) << '\n';
}

Invocation printing(const std::string& text) {
  return {[text] {
    std::cout << text;
    return ExitCode::success;
  }};
}

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "Benchmarks for the building blocks of Mixture-of-Experts layers.\n"
      "Usage: [mpirun -n RANKS] moebench SUBCOMMAND [FLAGS]\n\nSubcommands:\n";
  for (const Command& command : commands) text += fmt::format("  {:<18}{}\n", command.name, command.summary);
  return text +
         "\nExamples:\n  moebench suite quick\n  mpirun -n 8 moebench allreduce --model deepseek-v3 --json out.json\n"
         "  moebench ag-gemm --help\n  moebench --version\n";
}

// As a shell would take it back.
std::string command_line(const std::vector<std::string>& words) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  std::string line = "moebench";
  for (const std::string& word : words) {
    const bool plain = !word.empty() && word.find_first_not_of(kPlain) == std::string::npos;
    line += plain ? " " + word : " '" + join(split(word, '\''), "'\\''") + "'";
  }
  return line;
}

// A flag that takes only a file may be creating it, as --tactics does, so its path is compared even if nothing is
// there.
void add_files_of(const Run& run, Job& job) {
  for (const Flag& flag : run.benchmark->flags) {
    const std::string key = flag_key(flag);
    if (flag.value.find("FILE") != std::string::npos) add_named_inputs(run.arguments, {key}, job.input_files);
    if (flag.value != "FILE") continue;
    for (const std::string& path : run.arguments.texts(key)) {
      for (const Flag& output : output_flags()) {
        const std::optional<std::string> target = job.output_arguments.text(flag_key(output));
        if (target && is_replaceable(*target) && same_output(*target, path)) {
          throw InputError("{} would overwrite '{}', the file of {}", flag_key(output), path, key);
        }
      }
    }
  }
}

Job job_from(const JobCommand& command, const Arguments& arguments, const std::vector<std::string>& words) {
  Job job{JobSettings::from(arguments), arguments};
  job.facts = {{"moebench", std::string(kVersion)}, {"commit", std::string(kCommit)}, {"command", command_line(words)}};
  job.input_files = arguments.texts("--hardware");
  command.plan(arguments, job);
  for (const std::vector<Run>* runs : {&job.runs, &job.cpu_runs}) {
    for (const Run& run : *runs) add_files_of(run, job);
  }
  return job;
}

Invocation understand(const std::vector<std::string>& words, const std::vector<JobCommand>& job_commands,
                      const std::vector<Command>& host_commands) {
  std::vector<Command> commands;
  commands.reserve(job_commands.size() + host_commands.size());
  for (const JobCommand& command : job_commands) commands.push_back(command.description);
  commands.insert(commands.end(), host_commands.begin(), host_commands.end());
  std::vector<std::string> names(commands.size());
  std::transform(commands.begin(), commands.end(), names.begin(), [](const Command& each) { return each.name; });

  const auto asks_for_help = [](const std::string& word) { return word == "-h" || word == "--help"; };
  if (words.empty()) throw InputError("name a subcommand.\n\n{}", trimmed(overview(commands)));
  if (asks_for_help(words[0]) || words[0] == "help") return printing(overview(commands));
  if (words[0] == "--version") return printing(fmt::format("moebench {} ({})\n", kVersion, kCommit));

  const std::size_t index =
      std::find(names.begin(), names.end(), match_name("subcommand", words[0], names)) - names.begin();
  const Command& command = commands[index];
  const std::vector<std::string> rest(words.begin() + 1, words.end());
  if (std::any_of(rest.begin(), rest.end(), asks_for_help)) return printing(help_text(command));
  const Arguments arguments = parse_arguments(command.name, command.flags, rest);
  const std::vector<std::string> warnings = overridden_values(command.flags, arguments);
  if (index >= job_commands.size()) {
    return {[run = command.run, arguments, warnings] {
      for (const std::string& warning : warnings) say(warning);
      return run(arguments);
    }};
  }
  Job job = job_from(job_commands[index], arguments, words);
  job.warnings = warnings;
  return {nullptr, &job_commands[index], std::move(job), shared_flags(command.flags, arguments)};
}

ExitCode complain(const std::exception& error, bool speak) {
  if (speak) say(error.what());
  return dynamic_cast<const InputError*>(&error) != nullptr ? ExitCode::bad_input : ExitCode::failure;
}

ExitCode run_local(const std::function<ExitCode()>& action) {
  try {
    const ExitCode code = action();
    if (!std::cout.flush()) throw RunError("cannot write to standard output");
    return code;
  } catch (const std::exception& error) {
    return complain(error, true);
  }
}

ExitCode run_on_ranks(const MpiLibrary& mpi, const std::function<Invocation()>& read) {
  const Communicator ranks(MPI_COMM_WORLD, 0);
  Invocation invocation;
  const std::string build = fmt::format("{} ({})", kVersion, kCommit);
  refuse_different_inputs(ranks, {{"builds of moebench", build, build}});
  agree_on_files(ranks, [&] { invocation = read(); });
  const std::string name = invocation.local ? "one that runs in one process" : invocation.command->description.name;
  refuse_different_inputs(ranks, {{"subcommands", name, name}});
  refuse_different_inputs(ranks, invocation.flags);
  if (invocation.local) {
    return static_cast<ExitCode>(ranks.max(mpi.speaks() ? static_cast<int>(run_local(invocation.local)) : 0));
  }
  mpi.check_launcher();
  for (const std::string& warning : invocation.job.warnings) {
    if (mpi.speaks()) say(warning);
  }
  const JobSettings& settings = invocation.job.settings;
  Watchdog watchdog(settings.timeout_seconds);
  const World world(settings.ranks_per_node, settings.peer_memory,
                    settings.may_touch_gpu() ? find_usable_fabric : nullptr);
  const ExitCode code = invocation.command->run(world, watchdog, invocation.job);
  world.all().barrier();  // the last wait that the watchdog can bound
  return code;
}

ExitCode run_under_mpi(const std::function<Invocation()>& read) {
  const MpiLibrary mpi;
  try {
    return run_on_ranks(mpi, read);
  } catch (const InputError& error) {  // the same on all ranks
    const ExitCode code = complain(error, mpi.speaks());
    mpi.let_the_speaker_finish();
    return code;
  } catch (const std::exception& error) {
    // This may be one rank's error alone, and MPI_Finalize would wait for the others. If rank 0 has it too, the
    // launcher ends the others before they repeat it.
    if (!mpi.speaks()) sleep(2);
    complain(error, true);
    std::cout.flush();
    std::_Exit(static_cast<int>(ExitCode::failure));
  }
}

}  // namespace

int run_program(const std::vector<std::string>& words, const std::vector<JobCommand>& job_commands,
                const std::vector<Command>& host_commands) {
  const auto read = [&] { return understand(words, job_commands, host_commands); };
  if (launched_as_one_of_several()) return static_cast<int>(run_under_mpi(read));
  return static_cast<int>(run_local([&] {
    Invocation invocation = read();
    return invocation.local ? invocation.local() : run_under_mpi([&] { return invocation; });
  }));
}

}  // namespace moebench
