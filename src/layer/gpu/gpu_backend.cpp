#include <fmt/core.h>

#include "comm/gpu/reducer.hpp"
#include "kernels/moe/gemv_experts.hpp"
#include "kernels/moe/summing_gemm.hpp"
#include "layer/backend.hpp"
#include "layer/block.hpp"
#include "layer/expert_parallel.hpp"
#include "layer/gpu/fused_dense_stages.hpp"
#include "layer/gpu/fused_experts.hpp"
#include "layer/gpu/kernel_args.hpp"
#include "layer/gpu/rank_sums.hpp"

namespace moebench {
namespace {

class GpuLayerBackend final : public LayerBackend {
 public:
  // A part of a GPU, or its portable path, has other best tactics than the whole.
  std::string device_name(Device& device) const override {
    const Gpu& gpu = Gpu::of(device);
    const GpuAttributes& attributes = gpu.topology().attributes;
    std::string name = attributes.name;
    if (gpu.launch().sms != attributes.sms) name += fmt::format(", {} of {} SMs", gpu.launch().sms, attributes.sms);
    if (attributes.compute_major == 9 && !gpu.launch().allows_wgmma()) name += ", portable path";
    return name;
  }

  std::vector<std::string> tactics(const WeightFormat& format) const override {
    std::vector<std::string> names;
    for (const kernels::ExpertTactic& tactic : kernels::expert_tactics(format)) {
      names.push_back(kernels::tactic_name(tactic));
    }
    return names;
  }

  SkipReason tactic_unsupported(Device& device, const LayerWorkload& workload, Stage gemm,
                                const std::string& name) const override {
    const kernels::ExpertTactic tactic = find_tactic(name, workload.layer.quant).value();
    if (SkipReason reason = not_worth_timing(tactic, workload.tokens * workload.layer.top_k, workload.layer.experts))
      return reason;
    const int rank = device.world().rank();
    if (workload.share(rank).experts == 0) return std::nullopt;
    return kernels::expert_tactic_unfit(tactic, gemm_shape(workload, rank, gemm), Gpu::of(device).launch());
  }

  SkipReason layer_unsupported(Device& device, const LayerWorkload& workload) const override {
    if (!workload.communicates()) return std::nullopt;
    return workload.parallel == Parallel::ep ? exchange_peers_missing(device)
                                             : HierarchicalReducer::obstacle(Gpu::of(device));
  }

  SkipReason gemv_unsupported(Device& device, const LayerWorkload& experts) const override {
    const kernels::MoeShape shape = rank_shape(experts, device.world().rank());
    if (kernels::gemv_experts_fit(shape.first_gemm(), shape.second_gemm(), shape.top_k)) return std::nullopt;
    return "gemv takes up to 1024 pairs and 32 experts a token, whose inputs fit 40 KiB, and widths that are multiples "
           "of 16 on each rank";
  }

  SkipReason summing_unsupported(Device& device, const LayerWorkload& experts) const override {
    const kernels::MoeShape shape = rank_shape(experts, device.world().rank());
    if (shape.top_k > 1 && kernels::summing_gemm_fits(shape.second_gemm(), shape.top_k, Gpu::of(device).launch())) {
      return std::nullopt;
    }
    return "summing needs Hopper, 2 to 32 experts a token, a hidden width that is a multiple of 64, intermediate rows "
           "of at most 512 bytes on each rank, and not too many tokens; see summing-gemm.md in the manual";
  }

  double workspace_bytes(const LayerWorkload& workload) const override {
    // The nodes are not known here, so this allows for the usual ones and for the largest.
    const auto in_nodes_of = [&](int ranks) { return communication_bytes(workload, std::min(workload.parts, ranks)); };
    return static_cast<double>(kernels::moe_workspace(rank_shape(expert_workload(workload), 0)).bytes) +
           std::max(in_nodes_of(kernels::kMaxPeers), in_nodes_of(kernels::kMaxDomainPeers));
  }

  void route(Device& device, const RouterOperands& operands) const override {
    check_cuda(kernels::route(router_args(operands), Gpu::of(device).launch()), "launching the router");
  }

  RowCaster caster(Device& device, DType dtype, const OperandCast& cast) const override {
    return GpuCast(Gpu::of(device), dtype, cast);
  }

  std::unique_ptr<LocalExperts> experts(Device& device, const LayerWorkload& workload,
                                        const TacticPair& tactics) const override {
    return std::make_unique<FusedExperts>(Gpu::of(device), workload, tactics_for(device, workload, tactics));
  }

  std::unique_ptr<DenseStages> dense_stages(Device& device, const LayerWorkload& workload,
                                            const DenseWeights& weights) const override {
    return std::make_unique<FusedDenseStages>(Gpu::of(device), workload, weights);
  }

  AllReduce all_reduce(Device& device, const LayerWorkload& workload, Role role) const override {
    Gpu& gpu = Gpu::of(device);
    const std::int64_t count = reduced_elements(workload);
    if (role == Role::baseline) {
      return [&gpu, nccl = gpu.nccl(), count, type = nccl_type(workload.dtype)](const void* partial_sums, void* y) {
        check_nccl(ncclAllReduce(partial_sums, y, count, type, ncclSum, nccl, gpu.stream()), "ncclAllReduce");
      };
    }
    const std::shared_ptr<Reducer> reducer = make_allreduce(gpu, workload.dtype, count);
    return [reducer, count, type = workload.dtype](const void* partial_sums, void* y) {
      reducer->enqueue({.type = type, .elements = count, .input = partial_sums, .output = y});
    };
  }

  std::unique_ptr<RankSum> rank_sum(Device& device, const LayerWorkload& workload, SumMode mode) const override {
    return gpu_rank_sum(Gpu::of(device), workload, mode);
  }
  double gemm_rs_bytes(const LayerWorkload& workload) const override { return moebench::gemm_rs_bytes(workload); }
};

}  // namespace

const LayerBackend& gpu_layer_backend() {
  static const GpuLayerBackend backend;
  return backend;
}

}  // namespace moebench
