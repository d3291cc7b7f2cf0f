// A whole layer: a rank's own computation, with the communication of its workload around it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "benchmarks/fused_moe/layer_problem.hpp"
#include "layer/backend.hpp"
#include "layer/expert_parallel.hpp"

namespace moebench::fused_moe {

class LayerRunner final : public Runner {
 public:
  // Our variants communicate by our kernels, and a baseline by NCCL. A whole block also needs `use_dense`.
  // Without a `mode`, ours take the fastest of exchange_modes.
  LayerRunner(const LayerBackend& backend, LayerProblem& problem, std::unique_ptr<LocalExperts> experts, Role role,
              std::optional<ExchangeMode> mode = {});

  // In place of the problem's: the same weights in another form.
  void use_weights(const WeightTensors& first, const WeightTensors& second);
  void use_dense(std::unique_ptr<DenseStages> dense) { dense_ = std::move(dense); }

  void enqueue(int set) override;
  void stage() override;
  Verdict verify(Problem& /*problem*/, int set) override { return problem_->verify_with(set, expansion_); }
  Fields details() override;

 private:
  template <typename Mode, typename Name>
  void keep_fastest(std::vector<Mode>& modes, Name name);
  bool has_room_to_try(const std::string& mode, double bytes);
  void try_gemm_rs();
  void try_low_latency();
  void fit_experts_to_sum();
  // `x` is what the routed experts get.
  void enqueue_on_all_tokens(const void* x, int set);
  void enqueue_expert_parallel(const void* x, int set);
  // From the routed experts' sums and the shared experts' rows, which may be null, to `y`.
  void finish(const void* routed, const void* shared, void* y, int set);

  bool has(Stage stage) const { return problem_->dense.has(stage); }
  // In block_rows_ or their sum over the ranks; null without that stage.
  void* shared_rows(const Tensor& rows) const;

  const LayerBackend* backend_;
  LayerProblem* problem_;
  std::unique_ptr<LocalExperts> experts_;
  WeightTensors first_weights_, second_weights_;
  Expansion expansion_ = Expansion::in_registers;
  AllReduce all_reduce_;
  std::unique_ptr<DenseStages> dense_;
  Tensor latent_x_;
  Tensor block_rows_;  // the routed experts' sums if they are latent, and then the shared experts' rows
  Tensor reduced_;     // the allreduce's input, or if it sums block_rows_ its output
  // The modes of expert or of tensor parallelism. Only during a trial are there two.
  std::vector<ExpertParallel> modes_;
  std::vector<std::unique_ptr<RankSum>> sums_;
  std::size_t running_ = 0;
  bool has_trial_ = false;  // of a second mode, which the next `stage` makes
  Fields mode_times_;
};

// Our own variant.
std::unique_ptr<LayerRunner> own_layer_runner(const LayerBackend& backend, LayerProblem& problem,
                                              const TacticPair& tactics = {}, std::optional<ExchangeMode> mode = {});

}  // namespace moebench::fused_moe
