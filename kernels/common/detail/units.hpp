// For the sizes at which heuristics change their choice.
#pragma once

#include <cstdint>

namespace moebench::kernels {

constexpr std::int64_t kMebibyte = 1 << 20;

}  // namespace moebench::kernels
