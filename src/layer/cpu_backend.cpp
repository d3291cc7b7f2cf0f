// The layer on the CPU.
#include <algorithm>
#include <cstring>

#include "layer/backend.hpp"
#include "layer/block.hpp"
#include "layer/cpu_dense_stages.hpp"
#include "layer/cpu_stages.hpp"

namespace moebench {
namespace {

double cpu_workspace_bytes(const LayerWorkload& workload) {
  const Share share = workload.share(0);
  const std::int64_t pair_bytes = output_cast(workload, Stage::gemm1, share).pitch() + 2 * workload.layer.hidden + 8;
  return static_cast<double>(workload.tokens * workload.layer.top_k * pair_bytes + 4 * (share.experts + 1));
}

class CpuExperts final : public LocalExperts {
 public:
  CpuExperts(const LayerWorkload& workload, int rank, const TacticPair& tactics)
      : workload_(workload),
        share_(workload.share(rank)),
        first_pass_rows_(cpu::pass_rows_of(tactics.gemm1)),
        second_pass_rows_(cpu::pass_rows_of(tactics.gemm2)) {}

  void enqueue(const RoutedRows& routed, const ExpertOperands& operands) override {
    const Layer& layer = workload_.layer;
    const std::int64_t rows = routed.count != nullptr ? *routed.count : workload_.tokens;
    const std::int64_t pairs = rows * layer.top_k;
    std::vector<std::int32_t> offsets(share_.experts + 1);
    std::vector<std::int32_t> sorted_pairs(pairs);
    std::vector<std::int32_t> positions(pairs);
    const cpu::Groups groups{share_.experts, layer.top_k, offsets.data(), sorted_pairs.data(), positions.data()};
    cpu::sort(routed.ids, rows, groups);
    const std::vector<std::uint16_t> outputs =
        multiply(groups, rows, operands, workload_.scales_input() ? routed.weights : nullptr);
    cpu::add_rows({workload_.dtype, outputs.data(), positions.data(),
                   workload_.scales_input() ? nullptr : routed.weights, operands.y, rows, layer.top_k, layer.hidden,
                   operands.addend, operands.addend_weights});
  }

  void enqueue_listed(const kernels::RowLists& lists, const ExpertOperands& operands) override {
    const std::int64_t hidden = workload_.layer.hidden;
    const std::vector<std::uint16_t> outputs =
        multiply({share_.experts, 1, lists.offsets, lists.rows}, 0, operands, nullptr);
    for (std::int64_t position = 0; position < lists.offsets[share_.experts]; ++position) {
      std::memcpy(lists.base + std::int64_t{lists.answers[position]} * lists.unit, &outputs[position * hidden],
                  2 * hidden);
    }
  }

  void route_and_enqueue(const RouterOperands& router, const ExpertOperands& operands) override {
    cpu::route(router);
    enqueue({router.ids, router.weights}, operands);
  }

  Fields details() const override {
    return {{"gemm1", cpu::pass_tactic_name(first_pass_rows_)},
            {"gemm2", cpu::pass_tactic_name(second_pass_rows_)},
            {"workspace_bytes", static_cast<std::int64_t>(cpu_workspace_bytes(workload_))}};
  }

 private:
  // Both GEMMs, to a row for each position. With fp8 it casts the first `rows` of x, unless they are cast.
  std::vector<std::uint16_t> multiply(const cpu::Groups& groups, std::int64_t rows, const ExpertOperands& operands,
                                      const float* input_scales) const {
    const std::int64_t hidden = workload_.layer.hidden;
    const std::int64_t pairs = groups.offsets[groups.experts];
    cpu::Gemm first = cpu::layer_gemm(workload_, Stage::gemm1, share_, first_pass_rows_);
    std::vector<std::uint16_t> middle(pairs * first.output_cast.pitch() / 2);
    std::vector<std::uint16_t> outputs(std::max(pairs * hidden, rows * first.input_pitch / 2));
    first.input = operands.x;
    if (operands.cast_pitch != 0) {
      first.input_pitch = operands.cast_pitch;
    } else if (first.input_cast.active()) {
      cpu::cast_rows(workload_.dtype, first.input_cast, rows, operands.x, static_cast<int>(2 * hidden), outputs.data(),
                     first.input_pitch);
      first.input = outputs.data();
    }
    first.weights = operands.first;
    first.output = middle.data();
    first.input_scales = input_scales;
    cpu::multiply(first, groups);
    cpu::Gemm second = cpu::layer_gemm(workload_, Stage::gemm2, share_, second_pass_rows_);
    second.input = middle.data();
    second.weights = operands.second;
    second.output = outputs.data();
    cpu::multiply(second, groups);
    return outputs;
  }

  LayerWorkload workload_;
  Share share_;
  std::int64_t first_pass_rows_;
  std::int64_t second_pass_rows_;
};

class CpuLayerBackend final : public LayerBackend {
 public:
  std::string device_name(Device& /*device*/) const override { return "CPU"; }

  std::vector<std::string> tactics(const WeightFormat& /*format*/) const override {
    std::vector<std::string> names;
    for (const std::int64_t rows : cpu::kPassRows) names.push_back(cpu::pass_tactic_name(rows));
    return names;
  }

  double workspace_bytes(const LayerWorkload& workload) const override { return cpu_workspace_bytes(workload); }

  void route(Device& /*device*/, const RouterOperands& operands) const override { cpu::route(operands); }

  RowCaster caster(Device& /*device*/, DType dtype, const OperandCast& cast) const override {
    return [dtype, cast](const void* rows, std::int64_t count, void* cast_rows, int pitch) {
      cpu::cast_rows(dtype, cast, count, rows, 2 * cast.row.columns, cast_rows, pitch);
    };
  }

  std::unique_ptr<LocalExperts> experts(Device& device, const LayerWorkload& workload,
                                        const TacticPair& tactics) const override {
    return std::make_unique<CpuExperts>(workload, device.world().rank(), tactics);
  }

  std::unique_ptr<DenseStages> dense_stages(Device& device, const LayerWorkload& workload,
                                            const DenseWeights& weights) const override {
    return std::make_unique<CpuDenseStages>(device, workload, weights);
  }

  AllReduce all_reduce(Device& device, const LayerWorkload& workload, Role /*role*/) const override {
    return [&device, dtype = workload.dtype, count = reduced_elements(workload)](const void* partial_sums, void* y) {
      std::vector<float> sums(count);
      for (std::int64_t i = 0; i < count; ++i) sums[i] = static_cast<float>(load_number(dtype, partial_sums, i));
      device.world().all().sum(sums.data(), count);
      for (std::int64_t i = 0; i < count; ++i) store_number(dtype, y, i, sums[i]);
    };
  }
};

}  // namespace

const LayerBackend& cpu_layer_backend() {
  static const CpuLayerBackend backend;
  return backend;
}

}  // namespace moebench
