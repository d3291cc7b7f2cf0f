#include "layer/dense_weights.hpp"

#include <algorithm>

#include "layer/block.hpp"
#include "layer/router_rule.hpp"

namespace moebench {

WeightSlice dense_slice(const LayerWorkload& workload, Stage stage) {
  const Layer& layer = workload.layer;
  const auto matrix = [&](InputTensor pool, std::int64_t rows, std::int64_t columns) {
    return WeightSlice{.weights = pooled_weights(source_key(workload.seed, pool), workload.dtype, {}, 1, rows, columns),
                       .experts = 1,
                       .rows = rows,
                       .columns = columns};
  };
  if (stage == Stage::down) return matrix(kDownPool, layer.hidden, layer.model_hidden());
  if (stage == Stage::up) return matrix(kUpPool, layer.model_hidden(), layer.hidden);
  return matrix(kRouterPool, router_rows(layer), layer.model_hidden());
}

WeightSlice shared_slice(const LayerWorkload& workload, Stage gemm, int rank) {
  const LayerWorkload shared = shared_workload(workload, rank);
  return weight_slice(shared, gemm, shared.share(rank));
}

Source norm_weights(const LayerWorkload& workload) {
  return {source_key(workload.seed, kNormWeights), workload.dtype};
}

DenseWeights::DenseWeights(Device& device, const LayerWorkload& workload, std::vector<Stage> of, int sets)
    : stages(std::move(of)) {
  if (has(Stage::router)) router = make_weights(device, dense_slice(workload, Stage::router), sets);
  if (has(Stage::down)) down = make_weights(device, dense_slice(workload, Stage::down), sets);
  if (has(Stage::up)) up = make_weights(device, dense_slice(workload, Stage::up), sets);
  if (has(Stage::up) && workload.layer.latent.norm) {
    norm = Tensor(device, workload.dtype, 1, workload.layer.hidden, sets);
    norm.fill(norm_weights(workload));
  }
  if (!has(Stage::shared)) return;
  shared_first = make_weights(device, shared_slice(workload, Stage::gemm1, device.world().rank()), sets);
  shared_second = make_weights(device, shared_slice(workload, Stage::gemm2, device.world().rank()), sets);
}

double DenseWeights::memory_bytes(const LayerWorkload& workload, Stage stage) {
  const auto bytes = [](const WeightSlice& slice) { return static_cast<double>(stored_bytes(slice, false).total()); };
  if (stage != Stage::shared) return bytes(dense_slice(workload, stage));
  return bytes(shared_slice(workload, Stage::gemm1, 0)) + bytes(shared_slice(workload, Stage::gemm2, 0));
}

bool DenseWeights::has(Stage stage) const {
  return std::ranges::find(stages, stage) != stages.end();
}

std::int64_t DenseWeights::bytes() const {
  return router.bytes() + down.bytes() + up.bytes() + shared_first.bytes() + shared_second.bytes() + norm.bytes();
}

}  // namespace moebench
