// This rank's GPU: its stream, its share of the multiprocessors, its peers and its NCCL communicators.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "kernels/common/launch.hpp"
#include "kernels/common/peers.hpp"
#include "runtime/device.hpp"
#include "runtime/gpu/cuda.hpp"
#include "runtime/gpu/nccl.hpp"
#include "runtime/gpu/symmetric.hpp"
#include "runtime/gpu/topology.hpp"

namespace moebench {

class Gpu final : public Device {
 public:
  enum class Group { all, node, rail };  // as in World

  explicit Gpu(const World& world);  // collective
  ~Gpu() override;

  // The GPU behind a Device that is one.
  static Gpu& of(Device& device) { return dynamic_cast<Gpu&>(device); }

  const GpuTopology& topology() const { return topology_; }
  cudaStream_t stream() const { return stream_.get(); }
  const kernels::Launch& launch() const { return launch_; }
  const kernels::WaitBound& bound() const { return bound_; }

  // Why kernels cannot reach the other ranks of their node, or of the whole job; nothing if they can.
  std::optional<std::string> node_peers_missing() const { return topology_.peers_missing; }
  std::optional<std::string> all_peers_missing() const;
  // Collective within the node; see SymmetricPool::take.
  SymmetricMemory symmetric(std::int64_t bytes);
  // Collective on first use, which must not lie inside a capture.
  ncclComm_t nccl(Group group = Group::all);

  bool is_gpu() const override { return true; }
  std::string description() const override;
  std::string uuid() const override { return topology_.uuid; }
  const Placement& placement() const override { return topology_.placement; }
  std::string transport() const override;
  bool shared() const override { return topology_.shared; }
  bool nccl_uses_sockets() const override { return !why_sockets_.empty(); }
  void configure(double timeout_seconds, bool portable) override;
  std::vector<std::pair<std::string, std::string>> facts() const override;
  Hardware hardware() const override { return hardware_for(topology_.attributes); }
  std::string caveat() const override;

  std::shared_ptr<std::byte> allocate(std::int64_t bytes) override;
  double free_bytes() const override;
  void upload(void* to, const void* from_host, std::int64_t bytes) override;
  void download(void* to_host, const void* from, std::int64_t bytes) override;
  void copy(void* to, const void* from, std::int64_t bytes) override;
  void copy_rows(void* to, std::int64_t to_pitch, const void* from, std::int64_t from_pitch, std::int64_t bytes,
                 std::int64_t rows) override;
  void set_bytes(void* to, std::uint8_t value, std::int64_t bytes) override;
  void fill(void* to, const Source& source, std::int64_t count, std::int64_t first) override;
  ScanResult scan(const Matrix& output, const RowSums& oracle) override;
  std::uint64_t checksum(const void* data, std::int64_t bytes) override;

  void synchronize() override;
  void cancel() override;

  std::unique_ptr<Replay> record(Replay::Work work, bool graph) override;
  double cache_bytes() const override { return topology_.l2_bytes; }
  void evict_cache() override;
  void trim() override;
  std::string throttling() const override;

  void push_range(const std::string& name) override;
  void pop_range() override;
  void set_profiling(bool on) override;

 private:
  void open_barrier();
  std::string describe_fault(std::uint64_t fault) const;
  std::byte* scan_memory(std::int64_t bytes);

  GpuTopology topology_;
  std::string why_sockets_;  // see why_nccl_uses_sockets
  PeerMemory peer_memory_;   // ipc or nccl
  Stream stream_;
  PinnedMemory fault_;
  kernels::Launch launch_;
  kernels::Launch native_;  // as launch_ is unless the portable path was asked for
  kernels::WaitBound bound_;
  std::array<std::unique_ptr<Nccl>, 3> nccl_;  // outlives the windows of the pool
  SymmetricPool pool_;
  SymmetricMemory barrier_;
  std::shared_ptr<std::byte> eviction_;
  std::shared_ptr<std::byte> scan_memory_;
  std::int64_t scan_bytes_ = 0;
};

}  // namespace moebench
