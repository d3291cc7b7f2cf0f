#include "harness/job.hpp"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <sstream>
#include <utility>

#include "harness/blank_records.hpp"
#include "harness/context.hpp"
#include "harness/dry_run.hpp"
#include "harness/job_outputs.hpp"
#include "harness/journal.hpp"
#include "harness/measure.hpp"
#include "harness/resume.hpp"
#include "harness/same_input.hpp"
#include "harness/second_thread.hpp"
#include "results/cluster_notes.hpp"
#include "results/display.hpp"
#include "runtime/cpu.hpp"
#include "runtime/open_device.hpp"
#include "support/stopwatch.hpp"

namespace moebench {
namespace {

void tell(const World& world, const std::string& message) {
  if (world.rank() == 0 && !message.empty()) std::cerr << "moebench: " << printable(message) << '\n';
}

// A flag of a suite's command line is in each of its runs, and is told once.
void warn_of_flags(const World& world, const Job& job, const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    for (const std::string& warning : overridden_values(run_flags(*run.benchmark), run.arguments)) {
      if (std::ranges::find(job.warnings, warning) == job.warnings.end()) tell(world, run.origin + warning);
    }
    for (const std::string& warning : ignored_flags(run)) tell(world, run.origin + warning);
  }
}

bool has_plugin(const PlannedCase& planned) {
  return std::ranges::any_of(planned.definition.variants, &Variant::foreign);
}

std::size_t count_of(const std::vector<Record>& records, Status status) {
  return std::count_if(records.begin(), records.end(), [&](const Record& record) { return record.status == status; });
}

ExitCode judge(const World& world, const std::vector<Record>& records, const std::string& incomplete_reason) {
  tell(world, incomplete_reason);
  if (const std::size_t wrong = count_of(records, Status::wrong); wrong > 0) {
    tell(world, fmt::format("{} of {} results are wrong", wrong, records.size()));
    return ExitCode::wrong_result;
  }
  if (!incomplete_reason.empty()) return ExitCode::failure;
  if (count_of(records, Status::ok) > 0) return ExitCode::success;
  tell(world, "nothing was measured: every case was skipped");
  return ExitCode::failure;
}

void print_conclusions(const std::vector<Run>& runs, const std::vector<Record>& records, std::ostream& out) {
  std::vector<const Benchmark*> done;
  for (const Run& run : runs) {
    if (!run.benchmark->conclude || std::find(done.begin(), done.end(), run.benchmark) != done.end()) continue;
    done.push_back(run.benchmark);
    std::vector<Record> own;
    std::copy_if(records.begin(), records.end(), std::back_inserter(own),
                 [&](const Record& record) { return record.benchmark == run.benchmark->name; });
    std::ostringstream text;
    run.benchmark->conclude(own, text);
    out << printable_lines(text.str());
  }
}

// Returns why the job ended early; empty if it did not. At least one case runs, so that resuming always gets further.
std::string measure_all(const Bench& bench, const std::vector<PlannedCase>& cases, Journal* journal, double deadline) {
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (i > 0 && bench.device.world().all().any(monotonic_seconds() > deadline)) {
      return fmt::format("--budget ran out with {} left; --resume goes on", count_text(cases.size() - i, "case"));
    }
    if (journal != nullptr) journal->start_case(blank_records(bench, cases[i]).front().case_id());
    const Measured measured = measure_case(bench, cases[i]);
    if (journal != nullptr) journal->add_case(measured.records);
    if (!measured.fatal.empty()) return measured.fatal;
  }
  return {};
}

// Collective. Only rank 0 has read the file.
void drop_finished_cases(const Communicator& ranks, const std::optional<EarlierRun>& earlier,
                         std::vector<PlannedCase>& cases) {
  const std::string left = ranks.all_gather(earlier ? earlier->cases_left() : std::string()).front();
  std::vector<PlannedCase> all = std::exchange(cases, {});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (left.at(i) != 0) cases.push_back(std::move(all[i]));
  }
}

ExitCode conclude(const World& world, const Job& job, const std::vector<Run>& runs, Journal& journal, std::ostream& out,
                  std::string incomplete_reason) {
  const std::vector<Record>& records = journal.file().results;
  if (const std::size_t failed = count_of(records, Status::failed); failed > 0 && incomplete_reason.empty()) {
    incomplete_reason = fmt::format("{} of {} variants failed", failed, records.size());
  }
  journal.close(incomplete_reason);
  print_conclusions(runs, records, out);
  if (job.conclude) job.conclude(journal.file(), out);
  out << cluster_text(journal.file()) << std::flush;
  return judge(world, records, incomplete_reason);
}

}  // namespace

bool decide_on_gpu(const World& world, const JobSettings& settings) {
  if (settings.device == "cpu") return false;
  if (settings.dry_run && MOEBENCH_HAS_CUDA) return true;
  const std::string obstacle = why_no_gpu();
  // Where only some ranks have a driver, opening the GPU fails and names one that has none.
  if (world.all().any(obstacle.empty())) return true;
  if (settings.device == "gpu") throw RunError("cannot use a GPU: {}", obstacle);
  return false;
}

ExitCode run_job(const World& world, Watchdog& watchdog, const Job& job) {
  const Stopwatch watch;
  const JobSettings& settings = job.settings;
  std::optional<JobOutputs> outputs;
  std::optional<Hardware> hardware;
  std::optional<EarlierRun> earlier;
  std::vector<PlannedCase> cases;
  const bool gpu = decide_on_gpu(world, settings);
  const std::vector<Run>& runs = gpu || job.cpu_runs.empty() ? job.runs : job.cpu_runs;
  agree_on_input(world.all(), [&] {
    if (world.rank() == 0) outputs.emplace(job.output_arguments, job.input_files);
    if (outputs && settings.dry_run) outputs->refuse_to_replace_times("--dry-run");
  });
  agree_on_files(world.all(), [&] {
    if (settings.hardware || (settings.dry_run && gpu)) hardware = load_hardware(settings.hardware.value_or("h100"));
    cases = plan_cases(runs, world.node_of_rank(), gpu, job.load_plugins ? job.load_plugins() : nullptr);
  });
  agree_on_input(world.all(), [&] {
    if (world.rank() == 0 && job.resume) earlier.emplace(*job.resume, cases, world.node_of_rank());
  });
  warn_of_flags(world, job, runs);
  if (job.load_plugins && std::ranges::none_of(cases, has_plugin)) tell(world, "no case of this job runs a plug-in");
  if (!gpu) {
    if (hardware) tell(world, "--hardware is ignored on the CPU, which has no speed of light");
    hardware = Hardware{};
  }

  if (settings.dry_run) {
    if (!outputs) return ExitCode::success;
    outputs->open_to({}).finish(
        {describe_run(job.facts, world, nullptr, *hardware), false, kDryRun,
         list_cases(cases, unshared_placement(world), *hardware, gpu, outputs->table_stream())});
    return ExitCode::success;
  }

  if (!gpu && settings.device == "auto") {
    tell(world, why_no_gpu() + ", so the CPU variants run. They check the tool, and are no speed claim.");
  }
  const std::unique_ptr<Device> device = open_device(world, gpu);
  if (gpu) watchdog.defer_to_kernels();
  tell(world, device->caveat());
  tell(world, warning_of_binding(world, cases, gpu));
  const Agreement agreement(world);
  const Bench bench{*device, agreement, hardware ? *hardware : device->hardware(), settings.timeout_seconds};
  const std::vector<RankSite> sites = sites_of_ranks(*device);
  ResultFile start;
  agree_on_input(world.all(), [&] {
    if (!outputs) return;
    Fields facts = job.facts;
    facts.emplace_back("seed", static_cast<std::int64_t>(cases.front().method.seed));
    start.context = describe_run(facts, world, device.get(), bench.hardware);
    start.context.sites = sites;
    if (settings.anonymous) anonymize(start.context);
    if (!earlier) return;
    const std::vector<std::string> changes = earlier->changed_settings(start.context);
    start = earlier->continued_in(start.context);
    if (settings.anonymous) anonymize(start.context);
    earlier->refuse_changed_work(cases, device->placement(), bench.hardware);
    for (const std::string& change : changes) tell(world, "resuming, although " + change);
  });
  const std::size_t all_cases = cases.size();
  if (job.resume) drop_finished_cases(world.all(), earlier, cases);
  std::optional<Journal> journal;
  const double deadline = monotonic_seconds() - watch.seconds() + job.budget_seconds.value_or(INFINITY);
  if (outputs) {
    const std::size_t finished = all_cases - cases.size();
    Table table(outputs->table_stream(), settings.verbose, finished);
    for (const PlannedCase& planned : cases) table.expect_case(blank_records(bench, planned));
    journal.emplace(*outputs, std::move(table), std::move(start), finished, all_cases, deadline);
  }
  const Watchdog::LastWords last_words(watchdog, [&](const std::string& reason) {
    device->cancel();
    if (!journal) return;
    const std::vector<Record> hung = records_of_hung_plugin(bench, cases, reason);
    if (is_time_out(reason) && !hung.empty()) journal->add_case(hung);
    journal->close(reason);
  });

  const std::string ended_early = measure_all(bench, cases, journal ? &*journal : nullptr, deadline);
  const ExitCode code = journal && outputs ? conclude(world, job, runs, *journal, outputs->table_stream(), ended_early)
                                           : ExitCode::success;
  return static_cast<ExitCode>(world.all().max(static_cast<int>(code)));
}

}  // namespace moebench
