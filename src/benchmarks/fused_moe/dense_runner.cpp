#include "benchmarks/fused_moe/dense_runner.hpp"

namespace moebench::fused_moe {
namespace {

template <typename OwnProblem>
class DenseStageRunner : public Runner {
 public:
  DenseStageRunner(OwnProblem& problem, const MakeDenseStages& make)
      : problem_(&problem), stages_(make(*problem.device, problem.workload, problem.dense)) {}

  void stage() override { stages_->poison(); }
  Fields details() override { return stages_->details(); }

 protected:
  OwnProblem* problem_;
  std::unique_ptr<DenseStages> stages_;
};

class RouterRunner final : public DenseStageRunner<RouterProblem> {
 public:
  using DenseStageRunner::DenseStageRunner;

  void enqueue(int set) override {
    Device& device = *problem_->device;
    layer_backend(device.is_gpu()).route(device, stages_->with_gemm(problem_->operands(set), set));
  }
};

class RowsRunner final : public DenseStageRunner<DenseProblem> {
 public:
  RowsRunner(DenseProblem& problem, const MakeDenseStages& make, Expansion expansion)
      : DenseStageRunner(problem, make), expansion_(expansion) {}

  void enqueue(int set) override {
    if (problem_->stage == Stage::shared)
      return stages_->shared(problem_->input.data(set), problem_->output.data(set), set);
    stages_->project(problem_->stage, problem_->input.data(set), problem_->output.data(set), set);
  }
  Verdict verify(Problem& /*problem*/, int set) override { return problem_->verify_with(set, expansion_); }

 private:
  Expansion expansion_;
};

}  // namespace

std::unique_ptr<Runner> dense_runner(Problem& problem, const MakeDenseStages& make, Expansion expansion) {
  if (auto* router = dynamic_cast<RouterProblem*>(&problem)) return std::make_unique<RouterRunner>(*router, make);
  return std::make_unique<RowsRunner>(dynamic_cast<DenseProblem&>(problem), make, expansion);
}

}  // namespace moebench::fused_moe
