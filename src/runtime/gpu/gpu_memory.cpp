// The part of Gpu that allocates, moves, fills and scans memory.
#include <algorithm>
#include <cstring>

#include "runtime/gpu/gpu.hpp"
#include "runtime/gpu/harness_kernels.hpp"
#include "runtime/watchdog.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

// Appends an array to a block that is uploaded in one piece, and returns where it starts.
template <typename T>
std::int64_t append_array(std::vector<std::byte>& block, const T* items, std::size_t count) {
  const std::size_t start = round_up(block.size(), alignof(std::max_align_t));
  block.resize(start + count * sizeof(T));
  if (count > 0) std::memcpy(block.data() + start, items, count * sizeof(T));
  return static_cast<std::int64_t>(start);
}

}  // namespace

std::shared_ptr<std::byte> Gpu::allocate(std::int64_t bytes) {
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, std::max<std::int64_t>(bytes, 1)),
             ("allocating " + format_bytes(static_cast<double>(bytes))).c_str());
  return {static_cast<std::byte*>(memory), [](std::byte* data) { cudaFree(data); }};
}

double Gpu::free_bytes() const {
  std::size_t available = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&available, &total), "cudaMemGetInfo");
  return static_cast<double>(available) / topology_.sharers;
}

void Gpu::upload(void* to, const void* from_host, std::int64_t bytes) {
  download(to, from_host, bytes);
}

void Gpu::download(void* to_host, const void* from, std::int64_t bytes) {
  const Waiting waiting("a wait for the GPU");
  copy(to_host, from, bytes);
  check_cuda(cudaStreamSynchronize(stream()), "the GPU's work");
}

void Gpu::copy(void* to, const void* from, std::int64_t bytes) {
  if (bytes > 0) check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "cudaMemcpyAsync");
}

void Gpu::copy_rows(void* to, std::int64_t to_pitch, const void* from, std::int64_t from_pitch, std::int64_t bytes,
                    std::int64_t rows) {
  if (bytes == 0 || rows == 0) return;
  check_cuda(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, bytes, rows, cudaMemcpyDefault, stream()),
             "cudaMemcpy2DAsync");
}

void Gpu::set_bytes(void* to, std::uint8_t value, std::int64_t bytes) {
  if (bytes > 0) check_cuda(cudaMemsetAsync(to, value, bytes, stream()), "cudaMemsetAsync");
}

void Gpu::fill(void* to, const Source& source, std::int64_t count, std::int64_t first) {
  check_cuda(kernels::fill_from_source(to, source, count, first, launch_), "filling an input");
}

std::byte* Gpu::scan_memory(std::int64_t bytes) {
  if (bytes > scan_bytes_) {
    scan_memory_ = allocate(2 * bytes);
    scan_bytes_ = 2 * bytes;
  }
  return scan_memory_.get();
}

ScanResult Gpu::scan(const Matrix& output, const RowSums& oracle) {
  ScanResult result;
  std::vector<std::byte> block;
  append_array(block, &result, 1);
  const std::int64_t sources = append_array(block, oracle.sources.data(), oracle.sources.size());
  const std::int64_t terms = append_array(block, oracle.terms.data(), oracle.terms.size());
  const std::int64_t rows = append_array(block, oracle.rows.data(), oracle.rows.size());
  const auto bytes = static_cast<std::int64_t>(block.size());
  std::byte* memory = scan_memory(bytes);
  upload(memory, block.data(), bytes);

  RowScan on_gpu = scan_on_host(output, oracle);
  on_gpu.sources = reinterpret_cast<const Source*>(memory + sources);
  on_gpu.terms = reinterpret_cast<const Term*>(memory + terms);
  on_gpu.rows = reinterpret_cast<const RowSums::Row*>(memory + rows);
  check_cuda(kernels::scan_rows(on_gpu, reinterpret_cast<ScanResult*>(memory), launch_), "checking an output");
  download(&result, memory, sizeof result);
  return result;
}

std::uint64_t Gpu::checksum(const void* data, std::int64_t bytes) {
  std::uint64_t sum = 0;
  auto* on_gpu = reinterpret_cast<std::uint64_t*>(scan_memory(sizeof sum));
  set_bytes(on_gpu, 0, sizeof sum);
  check_cuda(kernels::add_checksum(data, bytes / 2, on_gpu, launch_), "summing an output");
  download(&sum, on_gpu, sizeof sum);
  return sum;
}

void Gpu::evict_cache() {
  const auto bytes = static_cast<std::int64_t>(3 * cache_bytes());
  if (!eviction_) {
    eviction_ = allocate(bytes);
    set_bytes(eviction_.get(), 0, bytes);
  }
  check_cuda(kernels::read_through_cache(eviction_.get(), bytes, launch_), "emptying the L2");
}

}  // namespace moebench
