#include "layer/given_pairs.hpp"

#include "layer/formats.hpp"

namespace moebench {

Tensor per_pair(Device& device, const LayerWorkload& workload, DType type, int sets) {
  return {device, type, workload.tokens, workload.layer.top_k, sets};
}

Tensor per_expert_and_one(Device& device, const LayerWorkload& workload, int sets) {
  return {device, DType::int32, 1, workload.share(device.world().rank()).experts + 1, sets};
}

Source token_rows(const LayerWorkload& workload, const Inputs& inputs, std::int64_t columns) {
  return activation_source(source_key(inputs.data_seed, kTokenRows), workload.dtype, workload.layer.quant, columns);
}

GivenPairs::GivenPairs(Device& device, const LayerWorkload& workload, int sets)
    : rows(device, DType::int32, 1, 1, sets),
      ids(per_pair(device, workload, DType::int32, sets)),
      weights(per_pair(device, workload, DType::fp32, sets)),
      offsets(per_expert_and_one(device, workload, sets)),
      sorted_pairs(per_pair(device, workload, DType::int32, sets)),
      positions(per_pair(device, workload, DType::int32, sets)) {}

void GivenPairs::load(LocalPairs pairs) {
  host = std::move(pairs);
  rows.upload(std::vector{host.rows});
  ids.upload(host.ids);
  weights.upload(host.weights);
  offsets.upload(host.offsets);
  sorted_pairs.upload(host.sorted_pairs);
  positions.upload(host.positions);
}

}  // namespace moebench
