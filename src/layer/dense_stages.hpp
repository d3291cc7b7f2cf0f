// What one rank computes of a block's dense stages, on its own tokens, as the owner of their workspace.
#pragma once

#include "layer/dense_weights.hpp"
#include "layer/local_experts.hpp"

namespace moebench {

// It can run the stages that its weights have. `set` is that of the weights.
class DenseStages {
 public:
  DenseStages(Device& device, const LayerWorkload& workload, const DenseWeights& weights);
  virtual ~DenseStages() = default;

  // The most that any kind allocates for a stage.
  static double workspace_bytes(const LayerWorkload& workload, Stage stage);

  // Enqueues the router's GEMM, or leaves it to the router. Returns the operands for that.
  virtual RouterOperands with_gemm(RouterOperands router, int set) = 0;
  // `y` has padded_shared_rows.
  virtual void shared(const void* x, void* y, int set) = 0;
  // Stage::down, or the norm and Stage::up.
  void project(Stage projection, const void* rows, void* out, int set);
  // y = rows + weights x addend, all of the model's width. `y` may be `rows`, and the weights null.
  virtual void add(const void* rows, const void* addend, const float* weights, void* y) = 0;

  // The router, the routed experts, and if `shared_y` is not null the shared ones. `experts` is of the same variant.
  virtual void route_and_enqueue(LocalExperts& experts, const RouterOperands& router, const ExpertOperands& operands,
                                 void* shared_y, int set);

  virtual void poison() { normed_.poison(); }
  virtual Fields details() const { return {}; }

 protected:
  virtual void normalize(const void* rows, const void* weights, void* out) = 0;
  virtual void multiply(Stage projection, const void* rows, void* out, int set) = 0;

  std::int64_t tokens() const { return workload_.own_tokens(rank_); }

  int rank_;
  LayerWorkload workload_;
  DenseWeights weights_;

 private:
  Tensor normed_;
};

}  // namespace moebench
