// Which GPU each rank uses, who shares one, and who can reach whom.
#pragma once

#include <optional>
#include <string>

#include "roofline/cost.hpp"
#include "runtime/world.hpp"

namespace moebench {

struct GpuTopology {
  int ordinal = 0;
  std::string uuid;  // "GPU-..."
  GpuAttributes attributes;
  double l2_bytes = 0;

  Placement placement;
  int sharers = 1;      // ranks on this rank's GPU
  bool shared = false;  // some GPU of the job serves several ranks
  bool mps = false;     // all ranks that share a GPU run under MPS
  int sms = 0;          // the same on all ranks, so that their grids match
  std::optional<std::string> peers_missing;
};

// Whether an NVIDIA driver is installed. Starts no GPU.
bool nvidia_driver_present();

// Collective over `host`. The NVLink fabric of the GPU that claim_gpu will choose; "" without one.
std::string fabric_of_gpu(const Communicator& host);

// Collective. Chooses this rank's GPU and makes it current.
GpuTopology claim_gpu(const World& world);

}  // namespace moebench
