// One case of gemm-rs.
#pragma once

#include <cstdint>

#include "comm/banded_rows.hpp"
#include "layer/tensor_parallel.hpp"

namespace moebench::gemm_rs {

struct GemmRsShape {
  LayerWorkload workload;  // tensor-parallel
  bool host_link = false;
  std::int64_t band = 0;  // of the overlapped variant, in columns

  // A shard without a link keeps its own partial sums of all tokens.
  BandedRows output() const {
    return {workload.dtype, workload.tokens, workload.layer.hidden, band,
            workload.shard && !host_link ? 1 : workload.parts};
  }
};

}  // namespace moebench::gemm_rs
