// The variants of the layer's stages on one kind of device, and the baselines.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "benchmarks/fused_moe/problem.hpp"

namespace moebench::fused_moe {

// The baseline that expands 4-bit weights in each call.
constexpr const char* kExpandingVariant = "expand-cublas";

class Variants {
 public:
  virtual ~Variants() = default;

  // Of our own variant, for the layer and for every stage.
  virtual std::string variant_name() const = 0;
  virtual std::unique_ptr<Runner> sort(SortProblem& problem) const = 0;
  // An empty `tactic` leaves the choice to the heuristic.
  virtual std::unique_ptr<Runner> gemm(GemmProblem& problem, const std::string& tactic) const = 0;
  virtual std::unique_ptr<Runner> sum(SumProblem& problem) const = 0;
  virtual std::vector<Variant> layer_baselines(const LayerWorkload& /*workload*/) const { return {}; }
  virtual std::vector<Variant> dense_baselines(const LayerWorkload& /*workload*/, Stage /*stage*/) const { return {}; }
};

const Variants& cpu_variants();
// Only with CUDA.
const Variants& gpu_variants();
std::vector<Variant> gpu_layer_baselines(const LayerWorkload& workload);
Variant gpu_dense_baseline(const LayerWorkload& workload, Stage stage);

}  // namespace moebench::fused_moe
