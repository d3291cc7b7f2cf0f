// The few things that only NVML knows. It is loaded at run time; without it every answer is empty or 0.
#pragma once

#include <string>

#include "roofline/hardware.hpp"

namespace moebench::nvml {

std::string driver_version();
// Fills in the NVLink and PCIe rates of the GPU with this UUID.
void read_links(const std::string& uuid, GpuAttributes& gpu);
// Whether two GPUs are known to reach each other only without NVLink, as cards that are bridged in pairs do.
bool lack_nvlink_between(const std::string& uuid, const std::string& other_uuid);
// The cluster and clique of a GPU whose NVLink reaches other hosts, as one text. Equal texts mean one domain.
std::string fabric(const std::string& uuid);
// "power", "temperature" or "hardware" where one of them holds the clocks down.
std::string throttling(const std::string& uuid);

}  // namespace moebench::nvml
