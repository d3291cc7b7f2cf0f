#include "commands/export/command.hpp"

#include <iostream>
#include <set>

#include "results/cluster_notes.hpp"
#include "results/display.hpp"
#include "results/formats.hpp"
#include "results/id_pattern.hpp"
#include "results/output.hpp"
#include "results/read.hpp"
#include "results/table.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

void print_stored_table(const std::vector<Record>& records, bool verbose) {
  std::vector<std::vector<Record>> cases;
  for (const Record& record : records) {
    if (cases.empty() || cases.back().front().case_id() != record.case_id()) cases.emplace_back();
    cases.back().push_back(record);
  }
  Table table(std::cout, verbose);
  for (const std::vector<Record>& variants : cases) table.expect_case(variants);
  for (const std::vector<Record>& variants : cases) table.print_case(variants);
}

void print_stored_tables(const std::vector<NamedFile>& files, bool verbose) {
  for (const auto& [name, file] : files) {
    std::string origin = name;
    for (const char* key : {"gpu", "date", "commit"}) {
      if (const Value* fact = find_field(file.context.facts, key)) origin += ", " + to_text(*fact);
    }
    std::cout << (&file == &files.front().file ? "" : "\n") << printable(origin) << '\n';
    print_stored_table(file.results, verbose);
    std::cout << cluster_text(file);
  }
}

void refuse_formats_of_one_run(const Arguments& arguments, std::size_t files) {
  for (const Flag& flag : output_flags()) {
    if (files == 1 || flag.name == "--csv" || !arguments.has(flag.name)) continue;
    throw InputError("{} holds one run, and {} files were given; only --csv takes several", flag.name, files);
  }
}

// A case stays whole, so that its speed-ups are still over its best baseline.
void keep_matching_cases(std::vector<NamedFile>& files, const std::vector<std::string>& filters) {
  std::size_t kept = 0;
  for (auto& [name, file] : files) {
    std::set<std::string> cases;
    for (const Record& record : file.results) {
      if (passes_filters(record.id(), filters)) cases.insert(record.case_id());
    }
    std::erase_if(file.results, [&](const Record& record) { return !cases.contains(record.case_id()); });
    kept += file.results.size();
  }
  if (kept == 0 && !filters.empty()) throw InputError("no id matches --filter '{}'", join(filters, "', '"));
}

ExitCode run_export(const Arguments& arguments) {
  std::vector<std::string> paths;
  for (const std::string& given : arguments.texts("FILE")) {
    for (std::string& path : result_paths(given)) paths.push_back(std::move(path));
  }
  if (paths.empty()) throw InputError("export takes at least one result file");
  if (arguments.has("--all-params") && !arguments.has("--csv")) throw InputError("--all-params needs --csv");
  refuse_formats_of_one_run(arguments, paths.size());
  const Outputs outputs(arguments, paths);
  std::vector<NamedFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.push_back({path, read_result_file(path)});
  for (NamedFile& named : files) {
    if (arguments.has("--anonymous")) anonymize(named.file.context);
  }
  keep_matching_cases(files, arguments.texts("--filter"));

  // A folder gives the same columns on its first night as on later ones.
  const bool wide = arguments.has("--all-params") || paths.size() > 1 || paths != arguments.texts("FILE");
  outputs.finish(files.front().file, wide && arguments.has("--csv") ? std::optional(to_wide_csv(files)) : std::nullopt);
  if (outputs.empty()) print_stored_tables(files, arguments.has("--verbose"));
  // Most formats have no place to say so.
  for (const auto& [name, file] : files) {
    if (file.complete) continue;
    std::cerr << printable(fmt::format("moebench: '{}' is incomplete: {}", name, file.incomplete_reason)) << '\n';
  }
  return ExitCode::success;
}

}  // namespace

Command export_command() {
  std::vector<Flag> flags = output_flags();
  flags.insert(flags.begin(), {"FILE", "FILE", "Stored result files, or folders of them", true});
  flags.push_back(
      {"--filter", "PATTERN", "Take only the cases with an id that contains this; * and ? are wildcards", true});
  flags.push_back({"--all-params", "", "Give the CSV a column for each param, as it has for several files"});
  flags.push_back(anonymous_flag());
  flags.push_back(verbose_flag());
  return {.name = "export",
          .summary = "Convert result files for spreadsheets and dashboards, or print their tables",
          .examples = {"moebench export run.json", "moebench export run.json --csv run.csv --bencher bencher.json",
                       "moebench export nightly/ --csv history.csv"},
          .flags = std::move(flags),
          .run = run_export};
}

}  // namespace moebench
