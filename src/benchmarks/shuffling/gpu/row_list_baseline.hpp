// combine_shuffling and split_shuffling as one kernel that is told where each row goes.
#pragma once

#include <cstdint>

#include "kernels/common/launch.hpp"

namespace moebench::shuffling {

struct RowMove {
  std::int32_t from;
  std::int32_t to;
};

// `row_bytes` is even.
cudaError_t move_listed_rows(const void* in, void* out, const RowMove* moves, int count, int row_bytes,
                             const kernels::Launch& launch);

}  // namespace moebench::shuffling
