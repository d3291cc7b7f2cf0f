#include "layer/cpu_dense_stages.hpp"

#include <cmath>
#include <numeric>

#include "layer/backend.hpp"
#include "layer/block.hpp"
#include "layer/cpu_stages.hpp"

namespace moebench {

CpuDenseStages::CpuDenseStages(Device& device, const LayerWorkload& workload, const DenseWeights& weights)
    : DenseStages(device, workload, weights) {
  if (weights.has(Stage::shared)) shared_ = cpu_layer_backend().experts(device, shared_workload(workload, rank_), {});
}

RouterOperands CpuDenseStages::with_gemm(RouterOperands router, int set) {
  router_products_ = products(Stage::router, router.x, set);
  router.products = router_products_.data();
  return router;
}

void CpuDenseStages::shared(const void* x, void* y, int set) {
  const std::vector<std::int32_t> only_expert(tokens());
  shared_->enqueue({only_expert.data()}, {x, weights_.shared_first.at(set), weights_.shared_second.at(set), y});
}

void CpuDenseStages::add(const void* rows, const void* addend, const float* weights, void* y) {
  cpu::add_rows(
      {workload_.dtype, rows, nullptr, nullptr, y, tokens(), 1, workload_.layer.model_hidden(), addend, weights});
}

void CpuDenseStages::normalize(const void* rows, const void* weights, void* out) {
  const DType type = workload_.dtype;
  const std::int64_t width = workload_.layer.hidden;
  for (std::int64_t first = 0; first < tokens() * width; first += width) {
    double squares = 0;
    for (std::int64_t i = 0; i < width; ++i) squares += std::pow(load_number(type, rows, first + i), 2);
    const double factor = 1 / std::sqrt(squares / static_cast<double>(width) + kNormEpsilon);
    for (std::int64_t i = 0; i < width; ++i) {
      store_number(type, out, first + i, load_number(type, rows, first + i) * factor * load_number(type, weights, i));
    }
  }
}

void CpuDenseStages::multiply(Stage projection, const void* rows, void* out, int set) {
  const std::vector<float> sums = products(projection, rows, set);
  for (std::int64_t i = 0; i < std::ssize(sums); ++i) store_number(workload_.dtype, out, i, sums[i]);
}

std::vector<float> CpuDenseStages::products(Stage stage, const void* rows, int set) const {
  const WeightSlice slice = dense_slice(workload_, stage);
  std::vector<float> inputs(tokens() * slice.columns);
  for (std::int64_t i = 0; i < std::ssize(inputs); ++i)
    inputs[i] = static_cast<float>(load_number(workload_.dtype, rows, i));
  std::vector<float> sums(tokens() * slice.rows);
  std::vector<float> weights(slice.columns);
  for (std::int64_t column = 0; column < slice.rows; ++column) {
    cpu::decode_weights(slice, weights_.matrix(stage).at(set), column, weights.data());
    for (std::int64_t token = 0; token < tokens(); ++token) {
      sums[token * slice.rows + column] =
          std::inner_product(weights.begin(), weights.end(), &inputs[token * slice.columns], 0.0F);
    }
  }
  return sums;
}

}  // namespace moebench
