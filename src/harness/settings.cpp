#include "harness/settings.hpp"

#include <climits>

#include "results/output.hpp"
#include "results/table.hpp"

namespace moebench {

std::vector<Flag> method_flags() {
  return {
      {"-n,--iters", "N", "Samples per variant (default: up to 20, within the budget)"},
      {"-w,--warmup", "N", "Samples to discard first (default 2)"},
      {"--budget", "SECONDS", "Stop sampling a case after this long (default 1, unless --iters is given)"},
      {"--seed", "N", "Seed of data and routing (default 1)"},
      {"--launch", "graph|eager", "Replay a CUDA graph (default), or launch each call"},
      {"--cache", "cold|warm", "Keep inputs and outputs out of the L2 (default), or reuse one set"},
      {"--pace", "rested|sustained", "Pause between samples of GEMMs to stay under the power limit (default), or not"},
      {"--path", "native|portable", "portable keeps our kernels to their sm_80 path on any GPU"},
      {"--profile", "", "Run one more call of each variant between cudaProfilerStart and Stop, for Nsight"}};
}

Method Method::from(const Arguments& arguments) {
  constexpr std::int64_t kMostSamples = 1'000'000;
  Method method;
  if (const auto samples = arguments.size("--iters", 1, kMostSamples)) method.samples = static_cast<int>(*samples);
  method.warmup = static_cast<int>(arguments.size("--warmup", 0, kMostSamples).value_or(method.warmup));
  method.budget_seconds = arguments.number("--budget", 0.001, 86400);
  method.seed = arguments.size("--seed", 0, LLONG_MAX).value_or(method.seed);
  method.graph = arguments.choice("--launch", {"graph", "eager"}) == "graph";
  method.cold = arguments.choice("--cache", {"cold", "warm"}) == "cold";
  method.portable = arguments.choice("--path", {"native", "portable"}) == "portable";
  method.sustained = arguments.choice("--pace", {"rested", "sustained"}) == "sustained";
  method.profile = arguments.has("--profile");
  return method;
}

Flag filter_flag() {
  return {"--filter", "PATTERN", "Run only the records whose id holds this; * and ? are wildcards; may repeat", true};
}

std::vector<Flag> selection_flags() {
  return {{"--op", "LIST", "Operators to run", true},
          {"--variant", "LIST", "Variants to run (default: all)", true},
          filter_flag()};
}

std::vector<Flag> job_flags() {
  return {{"--device", "auto|gpu|cpu", "auto takes the CPU only where no NVIDIA driver exists"},
          {"--timeout", "SECONDS", "Bound on any wait for another rank (default 60)"},
          {"--ranks-per-node", "N", "Treat each N ranks as one node, to run the multi-node paths on one host"},
          {"--peer-memory", "auto|ipc|nccl", "What maps the peers' memory; auto takes nccl beyond a host or 8 ranks"},
          {"--hardware", "NAME|FILE", "Take the ceilings from this profile"},
          {"--dry-run", "", "List cases, memory and speed of light; touch no GPU"},
          anonymous_flag(),
          verbose_flag()};
}

JobSettings JobSettings::from(const Arguments& arguments) {
  JobSettings job;
  job.device = arguments.choice("--device", {"auto", "gpu", "cpu"});
  job.timeout_seconds = arguments.number("--timeout", 0.1, 86400).value_or(job.timeout_seconds);
  job.ranks_per_node = static_cast<int>(arguments.size("--ranks-per-node", 1, 1 << 20).value_or(0));
  const std::string peer_memory = arguments.choice("--peer-memory", {"auto", "ipc", "nccl"});
  if (peer_memory != "auto") job.peer_memory = peer_memory == "ipc" ? PeerMemory::ipc : PeerMemory::nccl;
  job.dry_run = arguments.has("--dry-run");
  job.verbose = arguments.has("--verbose");
  job.anonymous = arguments.has("--anonymous");
  job.hardware = arguments.text("--hardware");
  return job;
}

}  // namespace moebench
