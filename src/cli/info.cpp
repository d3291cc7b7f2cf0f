#include "cli/info.hpp"

#include <iostream>
#include <memory>

#include "cli/ceilings.hpp"
#include "harness/context.hpp"
#include "harness/job_outputs.hpp"
#include "harness/same_input.hpp"
#include "runtime/open_device.hpp"

namespace moebench {
namespace {

void print_fields(std::ostream& out, const char* title, const Fields& fields) {
  if (fields.empty()) return;
  out << title << '\n';
  for (const auto& [key, value] : fields) out << fmt::format("  {:<16} {}\n", key, to_text(value));
}

void describe_machine(const World& world, const Job& job) {
  std::optional<JobOutputs> outputs;
  std::optional<Hardware> hardware;
  const bool gpu = decide_on_gpu(world, job.settings);
  agree_on_input(world.all(), [&] {
    if (!job.runs.empty() && !gpu && job.settings.device == "auto") {
      throw InputError("--measure needs a GPU, and {}; --device cpu measures a copy on the CPU", why_no_gpu());
    }
    if (job.settings.dry_run) throw InputError("info has no --dry-run, since it asks the GPU");
    if (world.rank() == 0) outputs.emplace(job.output_arguments, job.input_files);
    if (outputs && job.runs.empty()) outputs->refuse_to_replace_times("info");
  });
  agree_on_files(world.all(), [&] {
    if (job.settings.hardware) hardware = load_hardware(*job.settings.hardware);
  });
  const std::unique_ptr<Device> device = open_device(world, gpu);
  const std::vector<std::string> devices = world.all().all_gather(device->description());
  const std::vector<RankSite> sites = sites_of_ranks(*device);
  if (!outputs) return;

  Fields facts = job.facts;
  facts.emplace_back("transport", device->transport());
  Context context = describe_run(facts, world, device.get(), hardware ? *hardware : device->hardware());
  context.sites = sites;
  if (job.settings.anonymous) anonymize(context);
  std::ostream& out = outputs->table_stream();
  print_fields(out, "Job", context.facts);
  out << "Ranks\n";
  for (int rank = 0; rank < world.size(); ++rank) {
    const std::string host = job.settings.anonymous ? "" : sites[rank].host + ": ";
    out << fmt::format("  {:<3} node {:<7} {}{}\n", rank, world.node_of_rank()[rank], host, devices[rank]);
  }
  if (!device->is_gpu() && !why_no_gpu().empty()) out << "  No GPU: " << why_no_gpu() << ".\n";
  print_fields(out, "Ceilings (0: unknown)", context.ceilings);
  print_fields(out, "Settings", context.environment);
  if (job.runs.empty()) outputs->open_to({}).finish({context});
}

}  // namespace

JobCommand info_command(const std::vector<Benchmark>& list) {
  const auto benchmarks = std::make_shared<const std::vector<Benchmark>>(with_whole_work_on_each_rank(list));
  return {{"info",
           "GPUs, links, library versions and the ceilings in use",
           {"mpirun -n 8 moebench info", "mpirun -n 8 moebench info --measure"},
           {{"--measure", "", "Also measure a plain copy and a dense GEMM on each rank, and name a slow GPU"}}},
          [benchmarks](const Arguments& arguments, Job& job) {
            if (arguments.has("--measure")) plan_ceilings(*benchmarks, job);
          },
          [](const World& world, Watchdog& watchdog, const Job& job) {
            describe_machine(world, job);
            return job.runs.empty() ? ExitCode::success : run_job(world, watchdog, job);
          }};
}

}  // namespace moebench
