// Where a rank's weights of one GEMM lie in the device's memory.
#pragma once

namespace moebench {

struct WeightPointers {
  const void* values = nullptr;
  const void* scales = nullptr;  // null for 16 bits
  const void* bias = nullptr;    // [experts, weight rows] in the layer's type; null for none
};

}  // namespace moebench
