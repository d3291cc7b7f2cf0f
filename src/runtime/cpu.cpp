#include "runtime/cpu.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <numeric>

#include "support/stopwatch.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

class CpuReplay final : public Replay {
 public:
  CpuReplay(const Communicator& ranks, Work work) : ranks_(&ranks), work_(std::move(work)) {}

  double run() override {
    if (work_.before) work_.before();
    ranks_->barrier();
    const Stopwatch watch;
    work_.timed();
    const double us = watch.seconds() * 1e6;
    if (work_.after) work_.after();
    return us;
  }

 private:
  const Communicator* ranks_;
  Work work_;
};

}  // namespace

Placement unshared_placement(const World& world) {
  Placement placement{std::vector<int>(world.size()), world.node_of_rank()};
  std::iota(placement.gpu.begin(), placement.gpu.end(), 0);
  return placement;
}

Cpu::Cpu(const World& world) : Device(world), placement_(unshared_placement(world)) {}

std::string Cpu::description() const {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return "CPU";
}

std::shared_ptr<std::byte> Cpu::allocate(std::int64_t bytes) {
  void* memory = std::aligned_alloc(256, round_up(std::max<std::int64_t>(bytes, 1), 256));
  if (memory == nullptr) throw OutOfMemory("out of memory for {}", format_bytes(static_cast<double>(bytes)));
  return {static_cast<std::byte*>(memory), [](std::byte* data) { std::free(data); }};
}

// Half of the machine's memory: what is "free" on Linux leaves out caches that would give way.
double Cpu::free_bytes() const {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)) / 2 /
         world().host().size();
}

void Cpu::copy(void* to, const void* from, std::int64_t bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

void Cpu::copy_rows(void* to, std::int64_t to_pitch, const void* from, std::int64_t from_pitch, std::int64_t bytes,
                    std::int64_t rows) {
  for (std::int64_t row = 0; row < rows; ++row) {
    copy(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, bytes);
  }
}

void Cpu::set_bytes(void* to, std::uint8_t value, std::int64_t bytes) {
  if (bytes > 0) std::memset(to, value, bytes);
}

void Cpu::fill(void* to, const Source& source, std::int64_t count, std::int64_t first) {
  for (std::int64_t i = 0; i < count; ++i) store_number(source.type, to, i, source.at(first + i));
}

ScanResult Cpu::scan(const Matrix& output, const RowSums& oracle) {
  const RowScan rows = scan_on_host(output, oracle);
  ScanResult result;
  for (std::int64_t piece = 0; piece < rows.pieces(); ++piece) {
    const PieceResult checked = rows.check(piece, rows.values_of(piece), rows.scale_of(piece));
    if (checked.flaw != PieceResult::Flaw::none) return {piece, result.max_error};
    result.max_error = std::max(result.max_error, checked.max_error);
  }
  return result;
}

std::uint64_t Cpu::checksum(const void* data, std::int64_t bytes) {
  std::uint64_t sum = 0;
  for (std::int64_t word = 0; word < bytes / 2; ++word) sum += checksum_term(data, word);
  return sum;
}

std::unique_ptr<Replay> Cpu::record(Replay::Work work, bool /*graph*/) {
  return std::make_unique<CpuReplay>(world().all(), std::move(work));
}

}  // namespace moebench
