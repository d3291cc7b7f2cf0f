// The layer's building blocks on one kind of device.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harness/benchmark.hpp"
#include "layer/dense_stages.hpp"
#include "layer/operand_cast.hpp"
#include "layer/tactic_table.hpp"
#include "layer/tensor_parallel.hpp"
#include "runtime/tensor.hpp"

namespace moebench {

constexpr const char* kGemvTactic = "gemv";
// For the second GEMM: the kernel that also makes the weighted sum, and the heuristic's choice among all others.
constexpr const char* kSummingTactic = "summing";
constexpr const char* kNotSummingTactic = "not-summing";

// A tactic is given by its name; an empty one leaves the choice to the heuristic.
class LayerBackend {
 public:
  virtual ~LayerBackend() = default;

  // What a tactic table knows the device by.
  virtual std::string device_name(Device& device) const = 0;
  virtual std::vector<std::string> tactics(const WeightFormat& format) const = 0;
  virtual SkipReason tactic_unsupported(Device& /*device*/, const LayerWorkload& /*workload*/, Stage /*gemm*/,
                                        const std::string& /*tactic*/) const {
    return std::nullopt;
  }
  virtual SkipReason layer_unsupported(Device& /*device*/, const LayerWorkload& /*workload*/) const {
    return std::nullopt;
  }
  // The same for the matrix-vector kernels, which `experts` runs if both tactics are kGemvTactic.
  virtual SkipReason gemv_unsupported(Device& /*device*/, const LayerWorkload& /*experts*/) const {
    return "--gemv needs a GPU";
  }
  virtual SkipReason summing_unsupported(Device& /*device*/, const LayerWorkload& /*experts*/) const {
    return "--summing needs a GPU";
  }
  virtual double workspace_bytes(const LayerWorkload& workload) const = 0;

  virtual void route(Device& device, const RouterOperands& operands) const = 0;
  virtual RowCaster caster(Device& device, DType dtype, const OperandCast& cast) const = 0;
  // This rank's part of the workload.
  virtual std::unique_ptr<LocalExperts> experts(Device& device, const LayerWorkload& workload,
                                                const TacticPair& tactics) const = 0;
  virtual std::unique_ptr<DenseStages> dense_stages(Device& device, const LayerWorkload& workload,
                                                    const DenseWeights& weights) const = 0;
  virtual AllReduce all_reduce(Device& device, const LayerWorkload& workload, Role role) const = 0;
  // Our own ways to end a layer without a latent projection. Where it gives null, the layer ends with all_reduce.
  virtual std::unique_ptr<RankSum> rank_sum(Device& /*device*/, const LayerWorkload& /*workload*/,
                                            SumMode /*mode*/) const {
    return nullptr;
  }
  virtual double gemm_rs_bytes(const LayerWorkload& /*workload*/) const { return 0; }
};

const LayerBackend& cpu_layer_backend();
const LayerBackend& gpu_layer_backend();  // only with CUDA
const LayerBackend& layer_backend(bool gpu);

// Fills a GEMM's input with the source's rows from `first_row` on, after their cast if there is one. The tensor's rows
// are the pitch.
void fill_operand(Device& device, const Source& source, std::int64_t first_row, const OperandCast& cast,
                  Tensor& operand);

}  // namespace moebench
