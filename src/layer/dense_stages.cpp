#include "layer/dense_stages.hpp"

#include "layer/block.hpp"

namespace moebench {

DenseStages::DenseStages(Device& device, const LayerWorkload& workload, const DenseWeights& weights)
    : rank_(device.world().rank()), workload_(workload), weights_(weights) {
  if (weights.norm.elements() > 0) normed_ = Tensor(device, workload.dtype, tokens(), workload.layer.hidden);
}

double DenseStages::workspace_bytes(const LayerWorkload& workload, Stage stage) {
  constexpr double kFixedBytes = 64e6;  // the tiled GEMM's, cuBLASLt's, or the router's partial sums
  const Layer& layer = workload.layer;
  std::int64_t token_bytes = 2 * (layer.hidden + layer.model_hidden());
  if (stage == Stage::router) token_bytes = 4 * dense_slice(workload, stage).rows + 2 * layer.model_hidden();
  if (stage == Stage::shared) token_bytes = 6 * (shared_slice(workload, Stage::gemm1, 0).rows + layer.model_hidden());
  return kFixedBytes + static_cast<double>(padded_shared_rows(workload.own_tokens(0)) * token_bytes);
}

void DenseStages::project(Stage projection, const void* rows, void* out, int set) {
  if (projection == Stage::up && workload_.layer.latent.norm) {
    normalize(rows, weights_.norm.data(set), normed_.data());
    rows = normed_.data();
  }
  multiply(projection, rows, out, set);
}

void DenseStages::route_and_enqueue(LocalExperts& experts, const RouterOperands& router, const ExpertOperands& operands,
                                    void* shared_y, int set) {
  if (shared_y != nullptr) shared(router.x, shared_y, set);
  experts.route_and_enqueue(with_gemm(router, set), operands);
}

}  // namespace moebench
