// The CPU as a Device. Work runs as it is enqueued, and times are warm and eager.
#pragma once

#include "runtime/device.hpp"

namespace moebench {

class Cpu : public Device {
 public:
  explicit Cpu(const World& world);

  bool is_gpu() const override { return false; }
  std::string description() const override;
  std::vector<std::pair<std::string, std::string>> facts() const override { return {{"cpu", description()}}; }
  const Placement& placement() const override { return placement_; }
  std::string transport() const override { return world().size() == 1 ? "none" : "host"; }

  std::shared_ptr<std::byte> allocate(std::int64_t bytes) override;
  double free_bytes() const override;
  void upload(void* to, const void* from_host, std::int64_t bytes) override { copy(to, from_host, bytes); }
  void download(void* to_host, const void* from, std::int64_t bytes) override { copy(to_host, from, bytes); }
  void copy(void* to, const void* from, std::int64_t bytes) override;
  void copy_rows(void* to, std::int64_t to_pitch, const void* from, std::int64_t from_pitch, std::int64_t bytes,
                 std::int64_t rows) override;
  void set_bytes(void* to, std::uint8_t value, std::int64_t bytes) override;
  void fill(void* to, const Source& source, std::int64_t count, std::int64_t first) override;
  ScanResult scan(const Matrix& output, const RowSums& oracle) override;
  std::uint64_t checksum(const void* data, std::int64_t bytes) override;

  void synchronize() override {}
  std::unique_ptr<Replay> record(Replay::Work work, bool graph) override;

 private:
  Placement placement_;
};

// The ranks of `world`, as if each had a GPU of its own.
Placement unshared_placement(const World& world);

}  // namespace moebench
