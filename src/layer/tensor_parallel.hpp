// How the ranks of a tensor-parallel layer add up their partial sums.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "layer/local_experts.hpp"

namespace moebench {

std::string mode_name(SumMode mode);

// The columns that gemm-rs finishes at a time. Narrow bands leave sooner, but each is a launch of its own whose tiles
// should fill a GPU twice. With few rows an expert, the streaming kernel takes all columns at once.
std::int64_t usual_band(const LayerWorkload& workload);

// Why the layer cannot end with gemm-rs and an all-gather.
std::optional<std::string> gemm_rs_unfit(const LayerWorkload& workload, int nodes);
// Whether that is timed against the allreduce: only several bands leave anything to overlap.
bool tries_gemm_rs(const LayerWorkload& workload, int nodes);

// One mode, as the owner of its buffers. A call gives the experts `partial_sums` or `bands`, and ends with `finish`.
class RankSum {
 public:
  virtual ~RankSum() = default;

  virtual SumMode mode() const = 0;
  virtual void* partial_sums() const { return nullptr; }
  virtual kernels::MoeBands* bands() { return nullptr; }
  virtual void finish(void* y) = 0;
  virtual void poison() = 0;
};

}  // namespace moebench
