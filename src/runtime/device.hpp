// What the harness needs of the place where variants run: a GPU (runtime/gpu/gpu.hpp), or the CPU.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "oracle/row_scan.hpp"
#include "roofline/cost.hpp"
#include "runtime/world.hpp"
#include "support/error.hpp"

namespace moebench {

// An allocation failed. The harness skips the case or the variant on all ranks.
class OutOfMemory : public RunError {
 public:
  using RunError::RunError;
};

// A variant finds, while it prepares, that it cannot run the case. The harness skips it on all ranks.
class Declined : public RunError {
 public:
  using RunError::RunError;
};

// Work that can be run again and again, with a clock around its timed part.
class Replay {
 public:
  // Each enqueues on the device's stream; the untimed two may be empty.
  struct Work {
    std::function<void()> before;
    std::function<void()> timed;
    std::function<void()> after;
    void* captured = nullptr;  // a cudaGraph_t that a graph holds in place of `timed`; it is copied
  };

  // The kernels and copies in a graph; 0 without one.
  struct Launches {
    int all = 0;
    int in_series = 0;  // on its longest chain; the others run beside those
  };

  virtual ~Replay() = default;
  // Runs the work to its end, and returns this rank's microseconds for the timed part.
  virtual double run() = 0;
  virtual Launches launches() const { return {}; }
};

// All operations happen in the order of their calls. Host memory may be reused as soon as a call returns.
class Device {
 public:
  explicit Device(const World& world) : world_(&world) {}
  virtual ~Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const World& world() const { return *world_; }
  virtual bool is_gpu() const = 0;
  virtual std::string description() const = 0;     // of this rank's device, for `info`
  virtual std::string uuid() const { return {}; }  // of this rank's GPU
  virtual const Placement& placement() const = 0;
  virtual std::string transport() const = 0;
  // Whether some GPU of the job serves several ranks.
  virtual bool shared() const { return false; }
  // Whether NCCL takes ranks that share a GPU for separate hosts. Its results are then right, but its times are void.
  virtual bool nccl_uses_sockets() const { return false; }
  // Bounds the waits of kernels. `portable` keeps kernels to their sm_80 path.
  virtual void configure(double /*timeout_seconds*/, bool /*portable*/) {}
  // Its name and the versions of its libraries, for the context of a result file.
  virtual std::vector<std::pair<std::string, std::string>> facts() const { return {}; }
  // Ceilings for the speed of light; unknown on the CPU.
  virtual Hardware hardware() const { return {}; }
  // What a user must know before trusting the times; empty if nothing.
  virtual std::string caveat() const { return {}; }

  // Memory, aligned to 256 bytes. `Tensor` is the way to use it.
  virtual std::shared_ptr<std::byte> allocate(std::int64_t bytes) = 0;
  virtual double free_bytes() const = 0;  // this rank's share
  virtual void upload(void* to, const void* from_host, std::int64_t bytes) = 0;
  virtual void download(void* to_host, const void* from, std::int64_t bytes) = 0;
  virtual void copy(void* to, const void* from, std::int64_t bytes) = 0;
  // `rows` runs of `bytes`, which lie a pitch of bytes apart on either side.
  virtual void copy_rows(void* to, std::int64_t to_pitch, const void* from, std::int64_t from_pitch, std::int64_t bytes,
                         std::int64_t rows) = 0;
  virtual void set_bytes(void* to, std::uint8_t value, std::int64_t bytes) = 0;
  // to[i] = source.at(first + i)
  virtual void fill(void* to, const Source& source, std::int64_t count, std::int64_t first) = 0;
  // Compares every listed row of `output` with the oracle.
  virtual ScanResult scan(const Matrix& output, const RowSums& oracle) = 0;
  // The sum of checksum_term over the 16-bit words of an array.
  virtual std::uint64_t checksum(const void* data, std::int64_t bytes) = 0;

  // Waits for all work. Throws a RunError if a kernel recorded a fault, and clears it.
  virtual void synchronize() = 0;
  // Makes every kernel that waits give up. May be called from another thread.
  virtual void cancel() {}

  // Collective. Ranks begin the timed part of each run together. `graph` captures the work once.
  virtual std::unique_ptr<Replay> record(Replay::Work work, bool graph) = 0;
  // The size of the cache that cold inputs must stay out of; 0 where times are always warm.
  virtual double cache_bytes() const { return 0; }
  virtual void evict_cache() {}
  // Collective. Gives back memory that was kept for reuse.
  virtual void trim() {}
  // Why the clocks are held down right now, if they are.
  virtual std::string throttling() const { return {}; }

  // For Nsight.
  virtual void push_range(const std::string& /*name*/) {}
  virtual void pop_range() {}
  virtual void set_profiling(bool /*on*/) {}

 private:
  const World* world_;
};

}  // namespace moebench
