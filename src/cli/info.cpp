#include "cli/info.hpp"

#include <iostream>

#include "cli/suite.hpp"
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
    if (!job.runs.empty() && (!gpu || world.size() > 1)) throw InputError("--measure needs a GPU, and one rank");
    if (job.settings.dry_run) throw InputError("info has no --dry-run, since it asks the GPU");
    if (world.rank() == 0) outputs.emplace(job.output_arguments, job.input_files);
    if (outputs && job.runs.empty()) outputs->refuse_to_replace_times("info");
  });
  agree_on_files(world.all(), [&] {
    if (job.settings.hardware) hardware = load_hardware(*job.settings.hardware);
  });
  const std::unique_ptr<Device> device = open_device(world, gpu);
  const std::vector<std::string> devices = world.all().all_gather(device->description());
  if (!outputs) return;

  Fields facts = job.facts;
  facts.emplace_back("transport", device->transport());
  const Context context = describe_run(facts, world, device.get(), hardware ? *hardware : device->hardware());
  std::ostream& out = outputs->table_stream();
  print_fields(out, "Job", context.facts);
  out << "Ranks\n";
  for (int rank = 0; rank < world.size(); ++rank) {
    out << fmt::format("  {:<3} node {:<7} {}\n", rank, world.node_of_rank()[rank], devices[rank]);
  }
  if (!device->is_gpu() && !why_no_gpu().empty()) out << "  No GPU: " << why_no_gpu() << ".\n";
  print_fields(out, "Ceilings (0: unknown)", context.ceilings);
  print_fields(out, "Settings", context.environment);
  if (job.runs.empty()) outputs->open_to({}).finish({context});
}

}  // namespace

JobCommand info_command(const std::vector<Benchmark>& list) {
  return {{"info",
           "GPUs, links, library versions and the ceilings in use",
           {"mpirun -n 8 moebench info", "moebench info --measure"},
           {{"--measure", "", "Also measure a plain copy and a dense GEMM, the ceilings that can be reached"}}},
          [&list](const Arguments& arguments, Job& job) {
            if (arguments.has("--measure")) plan_suite("ceilings", {}, list, job);
          },
          [](const World& world, Watchdog& watchdog, const Job& job) {
            describe_machine(world, job);
            return job.runs.empty() ? ExitCode::success : run_job(world, watchdog, job);
          }};
}

}  // namespace moebench
