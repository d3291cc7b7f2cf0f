// The data of a router on one rank: logits, or for a whole block the tokens themselves.
//
// A whole block's router still has to choose the experts that --routing draws. So it adds an offset to the products of
// its GEMM, which makes them up to the logits that a router without a GEMM would get. A wrong product shows in that
// sum.
#pragma once

#include <cstdint>
#include <vector>

#include "layer/dense_weights.hpp"
#include "layer/router_oracle.hpp"
#include "layer/workload_problem.hpp"

namespace moebench::fused_moe {

class RouteProblem : public WorkloadProblem {
 public:
  // `folded` shared experts follow each token's choices.
  RouteProblem(Device& on, const LayerWorkload& of, int sets, int folded = 0);
  void load(const Inputs& inputs) override;
  void reset() override;
  Verdict verify(int set) override;
  // DenseStages::with_gemm completes those of a whole block.
  RouterOperands operands(int set) const;

  std::vector<std::int32_t> choices;  // of all ranks' tokens
  Routed expected;                    // without the shared experts
  std::vector<double> expected_shared_weights;
  Tensor logits, bias;
  Tensor x, logit_bias;                 // only for a whole block
  Tensor ids, weights;                  // out
  Tensor final_logits, shared_weights;  // out, for a whole block

 private:
  void load_gemm(const Inputs& inputs);
  Verdict verify_block(int set) const;

  int folded_;
  std::vector<float> expected_logits_;
  std::vector<float> host_bias_;
};

// Stage::router on its own.
struct RouterProblem final : RouteProblem {
  RouterProblem(Device& on, const LayerWorkload& of, int sets)
      : RouteProblem(on, of, sets), dense(on, of, {Stage::router}, sets) {}

  DenseWeights dense;
};

}  // namespace moebench::fused_moe
