// The --device flag.
#pragma once

#include <memory>
#include <string>

#include "runtime/device.hpp"

namespace moebench {

// Why no GPU can be used here; empty when a driver is installed. Starts no GPU.
std::string why_no_gpu();

// A World::FindFabric. Also "" where NCCL could not map memory over the fabric, or where no GPU starts.
std::string find_usable_fabric(const Communicator& host);

// Collective. A GPU that was asked for and does not start is a RunError on all ranks, never a fall-back to the CPU.
std::unique_ptr<Device> open_device(const World& world, bool gpu);

}  // namespace moebench
