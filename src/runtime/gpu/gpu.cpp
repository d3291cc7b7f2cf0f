#include "runtime/gpu/gpu.hpp"

#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstdlib>

#include "runtime/gpu/cublas_api.hpp"
#include "runtime/gpu/harness_kernels.hpp"
#include "runtime/gpu/nvml.hpp"
#include "runtime/gpu/replay.hpp"
#include "runtime/nccl_settings.hpp"
#include "runtime/watchdog.hpp"
#include "support/text.hpp"

// In the CUDA runtime, though their header comes in a package of its own.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

namespace moebench {
namespace {

constexpr double kDefaultTimeoutSeconds = 60;
constexpr std::uint64_t kTrialNanoseconds = 10'000'000'000;
constexpr std::int64_t kPooledBytes = std::int64_t{1} << 30;

std::atomic_ref<std::uint64_t> fault_word(const PinnedMemory& memory) {
  return std::atomic_ref(*static_cast<std::uint64_t*>(memory.get()));
}

std::string environment_text(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? "" : text;
}

// Collective, and before NCCL's first communicator. Returns why_nccl_uses_sockets.
std::string set_up_nccl(const World& world, const GpuTopology& topology) {
  const Communicator& all = world.all();
  const std::string host_id = environment_text("NCCL_HOSTID");
  const bool other_host_id = all.all_gather(host_id).front() != host_id;
  const NcclFacts facts{.version = static_cast<int>(all.min(nccl_version())),
                        .rank = world.rank(),
                        .sms = topology.sms,
                        .shared = topology.shared,
                        .mps = topology.mps,
                        .one_node = world.nodes() == 1,
                        .one_host = world.host().size() == world.size(),
                        .kept_apart = all.any(other_host_id || environment_text("NCCL_MULTI_RANK_GPU_ENABLE") == "0")};
  for (const auto& [name, value] : nccl_defaults(facts)) setenv(name.c_str(), value.c_str(), 0);
  return why_nccl_uses_sockets(facts);
}

// Collective.
PeerFacts peer_facts(const World& world, const std::string& why_sockets) {
  const std::string library = world.all().first_message(NcclWindow::why_no_peer_pointers());
  return {.largest_node = static_cast<int>(world.all().max(world.node().size())),
          .node_spans_hosts = world.node_spans_hosts(),
          .nccl_obstacle = library.empty() ? why_sockets : library};
}

}  // namespace

Gpu::Gpu(const World& world)
    : Device(world),
      topology_(claim_gpu(world)),
      why_sockets_(set_up_nccl(world, topology_)),
      peer_memory_(choose_peer_memory(world.peer_memory(), peer_facts(world, why_sockets_))),
      stream_(make_stream()),
      fault_(make_pinned(sizeof(std::uint64_t))),
      pool_(world.node()) {
  check_cuda(kernels::describe_device(stream(), &launch_), "loading the kernels");
  // All ranks take the same path, since some protocols depend on it.
  const auto on_all = [&](bool allowed) { return !world.all().any(!allowed); };
  native_ = launch_.portable();
  native_.sms = topology_.sms;
  native_.wgmma = on_all(launch_.allows_wgmma());
  native_.clusters = on_all(launch_.allows_clusters());
  native_.dependent_launch = on_all(launch_.allows_dependent_launch());
  configure(kDefaultTimeoutSeconds, false);

  open_barrier();
}

// This also shows whether the ranks of a node can reach each other at all: over PCIe, memory may map and still not
// work.
void Gpu::open_barrier() {
  const int node_size = world().node().size();
  std::string obstacle;
  try {
    if (node_size > kernels::kMaxDomainPeers) throw RunError("a node has over {} ranks", kernels::kMaxDomainPeers);
    if (node_size > kernels::kMaxPeers && peer_memory_ != PeerMemory::nccl) {
      throw RunError("a node of over {} ranks needs --peer-memory nccl", kernels::kMaxPeers);
    }
    if (node_size > 1) {
      if (peer_memory_ == PeerMemory::nccl) pool_.use_windows(nccl(Group::node));
      barrier_ = symmetric(kernels::kNodeBarrierBytes);
      kernels::Peers trial = *barrier_;
      trial.bound.timeout_ns = kTrialNanoseconds;
      check_cuda(kernels::node_barrier(trial, launch_), "the barrier");
      check_cuda(cudaStreamSynchronize(stream()), "the barrier");
      if (fault_word(fault_).exchange(0) != 0) throw RunError("peer memory is mapped, but writes to it do not arrive");
    }
  } catch (const RunError& error) {
    obstacle = error.what();
  }
  obstacle = world().all().first_message(obstacle);
  if (obstacle.empty()) return;
  topology_.peers_missing = obstacle;
  barrier_.reset();
}

Gpu::~Gpu() {
  // Freeing symmetric memory needs all ranks. After an error that may be this rank's alone, the process's end does it.
  if (std::uncaught_exceptions() > 0) return;
  barrier_.reset();
  try {
    pool_.trim(0);
  } catch (const RunError&) {  // NOLINT(bugprone-empty-catch): the same holds when MPI has failed
  }
}

void Gpu::configure(double timeout_seconds, bool portable) {
  bound_ = {static_cast<std::uint64_t>(timeout_seconds * 1e9), static_cast<std::uint64_t*>(fault_.get())};
  launch_ = portable ? native_.portable() : native_;
}

std::optional<std::string> Gpu::all_peers_missing() const {
  if (world().nodes() == 1) return node_peers_missing();
  return fmt::format("needs all ranks in one node, and there are {} nodes", world().nodes());
}

SymmetricMemory Gpu::symmetric(std::int64_t bytes) {
  if (topology_.peers_missing) throw RunError("{}", *topology_.peers_missing);
  return pool_.take(bytes, bound_, stream());
}

ncclComm_t Gpu::nccl(Group group) {
  const Communicator& ranks = group == Group::node   ? world().node()
                              : group == Group::rail ? world().rail()
                                                     : world().all();
  if (group != Group::all && ranks.size() == world().size()) return nccl(Group::all);
  std::unique_ptr<Nccl>& communicator = nccl_[static_cast<std::size_t>(group)];
  if (!communicator) communicator = std::make_unique<Nccl>(ranks);
  return communicator->handle();
}

std::string Gpu::description() const {
  const GpuAttributes& gpu = topology_.attributes;
  return fmt::format("{} {} sm_{}{}, {} of {} SMs, {}, NVLink {:.0f} GB/s, PCIe {:.0f} GB/s, {} kernels, {}", gpu.name,
                     topology_.uuid, gpu.compute_major, gpu.compute_minor, launch_.sms, gpu.sms,
                     format_bytes(gpu.memory_bytes), gpu.nvlink_gbps, gpu.pcie_gbps,
                     native_.allows_wgmma() ? "Hopper" : "portable", topology_.peers_missing.value_or("peer access"));
}

std::string Gpu::transport() const {
  if (world().size() == 1) return "none";
  if (shared()) return "shared-gpu";
  if (world().nodes() > 1) return "network";
  return placement().nvlink ? "nvlink" : "pcie";
}

std::vector<std::pair<std::string, std::string>> Gpu::facts() const {
  int cuda = 0;
  check_cuda(cudaRuntimeGetVersion(&cuda), "cudaRuntimeGetVersion");
  const auto dotted = [](std::size_t code) {
    return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
  };
  std::vector<std::pair<std::string, std::string>> facts{{"gpu", topology_.attributes.name},
                                                         {"driver", nvml::driver_version()},
                                                         {"cuda", fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10)},
                                                         {"nccl", dotted(nccl_version())},
                                                         {"cublas", dotted(cublasLtGetVersion())}};
  if (shared()) facts.emplace_back("mps", topology_.mps ? "true" : "false");
  if (peer_memory_ == PeerMemory::nccl) facts.emplace_back("peer_memory", "nccl");
  return facts;
}

std::string Gpu::caveat() const {
  if (!shared()) return {};
  if (!topology_.mps) {
    return "Ranks share a GPU without MPS, so they take turns: results are verified, but the times mean nothing. Run "
           "under scripts/with-mps.";
  }
  return fmt::format(
      "{} ranks share a GPU, with {} SMs each. Their link is its memory: the times say nothing of NVLink.",
      topology_.sharers, topology_.sms);
}

void Gpu::synchronize() {
  const Waiting waiting("a wait for the GPU");
  check_cuda(cudaStreamSynchronize(stream()), "the GPU's work");
  const std::uint64_t fault = fault_word(fault_).exchange(0);
  if (fault != 0) throw RunError("{}", describe_fault(fault));
}

std::string Gpu::describe_fault(std::uint64_t fault) const {
  const std::int32_t value = kernels::fault_value(fault);
  const double seconds = static_cast<double>(bound_.timeout_ns) / 1e9;
  switch (kernels::fault_kind(fault)) {
    case kernels::FaultKind::peer_timeout: {
      const std::vector<int>& nodes = world().node_of_rank();
      int rank = 0;
      for (int skip = value; rank < world().size(); ++rank) {
        if (nodes[rank] == nodes[world().rank()] && skip-- == 0) break;
      }
      return fmt::format("a kernel timed out after {} s waiting for rank {}", seconds,
                         rank < world().size() ? rank : value);
    }
    case kernels::FaultKind::local_timeout:
      return fmt::format("a kernel timed out after {} s waiting for its own rank's work", seconds);
    case kernels::FaultKind::too_many_tokens:
      return fmt::format("{} tokens are more than max_tokens", value);
    case kernels::FaultKind::index_out_of_range:
      return fmt::format("the index or expert id {} is out of range", value);
    default:
      return "the GPU's work was cancelled";
  }
}

void Gpu::cancel() {
  fault_word(fault_) = kernels::encode_fault(kernels::FaultKind::cancelled, 0);
}

std::unique_ptr<Replay> Gpu::record(Replay::Work work, bool graph) {
  return record_on_gpu(*this, barrier_, std::move(work), graph);
}

void Gpu::trim() {
  pool_.trim(kPooledBytes);
}

std::string Gpu::throttling() const {
  return nvml::throttling(topology_.uuid);
}

void Gpu::push_range(const std::string& name) {
  nvtxRangePushA(name.c_str());
}

void Gpu::pop_range() {
  nvtxRangePop();
}

void Gpu::set_profiling(bool on) {
  check_cuda(on ? cudaProfilerStart() : cudaProfilerStop(), "switching the profiler");
}

}  // namespace moebench
