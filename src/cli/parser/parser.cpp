#include "cli/parser/parser.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/parser/nccl_tests.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

bool is_positional(const Flag& flag) {
  return !flag.name.starts_with('-');
}

std::vector<CLI::Option*> declare(CLI::App& app, const std::vector<Flag>& flags) {
  std::vector<CLI::Option*> options;
  for (const Flag& flag : flags) {
    const std::string& help = flag.help;
    if (flag.value.empty() && !is_positional(flag)) {
      options.push_back(app.add_flag(flag.name, help)->disable_flag_override());
      continue;
    }
    CLI::Option* option = app.add_option(flag.name, CLI::callback_t{}, help)->type_name(flag.value);
    if (is_positional(flag) && flag.repeats) option->expected(1, -1)->allow_extra_args();
    // Any flag may be given again; where it does not repeat, its last value counts.
    options.push_back(option->take_all());
  }
  return options;
}

[[noreturn]] void reject(const std::string& subcommand, const std::vector<Flag>& flags, const std::string& word) {
  if (!word.starts_with('-')) {
    throw InputError("unexpected argument '{}' (lists take commas); see moebench {} --help", word, subcommand);
  }
  std::vector<std::string> known;
  for (const Flag& flag : flags) {
    if (!is_positional(flag)) known.push_back(flag_key(flag));
  }
  const std::string name = word.substr(0, word.find('='));
  if (const auto advice = instead_of_nccl_tests_flag(word, known)) {
    throw InputError("{} does not take nccl-tests' {}; {}", subcommand, name, *advice);
  }
  if (const auto guess = closest_name(name, known)) {
    throw InputError("{} has no flag {}; did you mean {}?", subcommand, name, *guess);
  }
  throw InputError("{} has no flag {}; see moebench {} --help", subcommand, name, subcommand);
}

}  // namespace

Arguments parse_arguments(const std::string& subcommand, const std::vector<Flag>& flags,
                          const std::vector<std::string>& words) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  const std::vector<CLI::Option*> options = declare(app, flags);
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    throw InputError("{}; see moebench {} --help", error.what(), subcommand);
  }
  for (const std::string& word : app.remaining()) {
    if (word != "--") reject(subcommand, flags, word);
  }

  Arguments arguments;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    for (const std::string& value : options[i]->results()) {
      if (value.starts_with("--") && !is_positional(flags[i])) {
        throw InputError("{} needs a value ({}), but {} follows it", flag_key(flags[i]), flags[i].value, value);
      }
      arguments.add(flag_key(flags[i]), value);
    }
  }
  return arguments;
}

std::string help_text(const Command& command) {
  CLI::App app(command.summary, "moebench " + command.name);
  app.get_formatter()->column_width(34);
  declare(app, command.flags);
  if (!command.examples.empty()) app.footer("Examples:\n  " + join(command.examples, "\n  "));
  return app.help();
}

}  // namespace moebench
