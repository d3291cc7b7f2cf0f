// The cases of one workload.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "benchmarks/fused_moe/variants.hpp"
#include "layer/tuner.hpp"

namespace moebench::fused_moe {

constexpr const char* kLayerOp = "layer";
std::string stage_name(Stage stage);

class WorkloadCases {
 public:
  WorkloadCases(const LayerWorkload& workload, const Request& request, const Tuner& tuner);

  Case layer() const;
  Case stage(Stage stage) const;
  // The case of one GEMM with a variant for each tactic, for the tuner.
  Case tuning(Stage gemm) const;

 private:
  Case without_variants(const std::string& op, std::optional<Stage> stage) const;
  // Our layer with these tactics, wherever `unfit` gives no reason against them.
  Variant forced_variant(const std::string& suffix, const TacticPair& tactics,
                         std::function<SkipReason(Device&)> unfit) const;
  Variant gemv_variant() const;
  Variant summing_variant(const char* tactic) const;
  std::vector<Variant> gemm_variants(Stage gemm) const;
  void add_dense_variants(Case& made, Stage stage) const;
  Cost cost(std::optional<Stage> stage, const RankLoad& load) const;

  LayerWorkload workload_;
  const LayerBackend* backend_;
  const Variants* variants_;
  const Tuner* tuner_;
  bool with_gemv_;
  bool with_summing_;
  int nodes_;
  std::vector<RankLoad> loads_;  // one per process
  RoutingSummary summary_;
};

}  // namespace moebench::fused_moe
