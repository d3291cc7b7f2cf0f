// allreduce_norm in one kernel, and as an allreduce that a norm kernel follows.
#include <optional>

#include "benchmarks/collectives/norm_cases.hpp"
#include "benchmarks/collectives/variants.hpp"
#include "comm/gpu/reducer.hpp"
#include "kernels/collectives/allreduce_norm.hpp"
#include "layer/gpu/gpu_cast.hpp"

namespace moebench::collectives {
namespace {

using kernels::NormProtocol;

class NormRunner : public Runner {
 protected:
  explicit NormRunner(NormProblem& problem)
      : problem_(problem),
        shape_(problem.shape),
        gpu_(Gpu::of(problem.device)),
        cast_(gpu_, shape_.type, shape_.cast) {}

  kernels::AddNormArgs args(const void* input, int set) const {
    return {.type = shape_.type,
            .tokens = static_cast<int>(shape_.tokens),
            .hidden = static_cast<int>(shape_.hidden),
            .input = input,
            .residual = problem_.residual.data(set),
            .weights = problem_.weights.data(set),
            .new_residual = problem_.new_residual.data(set),
            .output = problem_.output.data(set),
            .epsilon = NormShape::kEpsilon,
            .format = shape_.cast.row.format,
            .scaling = cast_.scaling()};
  }

  void add_and_norm(const void* sums, int set) const {
    check_cuda(kernels::add_norm(args(sums, set), gpu_.launch()), "launching the norm");
  }

  NormProblem& problem_;
  const NormShape& shape_;
  Gpu& gpu_;

 private:
  GpuCast cast_;
};

std::int64_t workspace_bytes(NormProtocol protocol, const NormShape& shape) {
  return kernels::norm_workspace_bytes(protocol, static_cast<int>(shape.tokens), static_cast<int>(shape.hidden),
                                       shape.ranks);
}

class FusedNormRunner final : public NormRunner {
 public:
  FusedNormRunner(NormProblem& problem, NormProtocol protocol)
      : NormRunner(problem),
        memory_(gpu_.symmetric(workspace_bytes(protocol, shape_))),
        workspace_{protocol, static_cast<int>(shape_.tokens), static_cast<int>(shape_.hidden), *memory_} {}

  void enqueue(int set) override {
    check_cuda(kernels::allreduce_norm(workspace_, args(problem_.input.data(set), set), gpu_.launch()),
               "launching the allreduce and the norm");
  }

 private:
  SymmetricMemory memory_;
  kernels::NormWorkspace workspace_;
};

class UnfusedNormRunner final : public NormRunner {
 public:
  explicit UnfusedNormRunner(NormProblem& problem)
      : NormRunner(problem),
        reducer_(make_allreduce(gpu_, shape_.type, shape_.elements())),
        sums_(gpu_, shape_.type, shape_.tokens, shape_.hidden) {}

  void enqueue(int set) override {
    reducer_->enqueue({.type = shape_.type,
                       .elements = shape_.elements(),
                       .input = problem_.input.data(set),
                       .output = sums_.data()});
    add_and_norm(sums_.data(), set);
  }
  void stage() override { sums_.poison(); }
  Verdict verify(Problem& /*problem*/, int set) override {
    return problem_.verify_with(set, reducer_->extra_roundings() + 1);
  }

 private:
  std::unique_ptr<Reducer> reducer_;
  Tensor sums_;
};

// With a window, the input is copied there inside the timed work, and NCCL sums it in place.
class NcclNormRunner final : public NormRunner {
 public:
  NcclNormRunner(NormProblem& problem, bool window) : NormRunner(problem), nccl_(gpu_.nccl()) {
    if (window) {
      window_.emplace(gpu_.world().all(), nccl_, shape_.bytes());
    } else {
      ordinary_ = Tensor(gpu_, shape_.type, shape_.tokens, shape_.hidden);
    }
  }

  void enqueue(int set) override {
    if (window_) gpu_.copy(sums(), problem_.input.data(set), shape_.bytes());
    check_nccl(ncclAllReduce(window_ ? sums() : problem_.input.data(set), sums(), shape_.elements(),
                             nccl_type(shape_.type), ncclSum, nccl_, gpu_.stream()),
               "ncclAllReduce");
    add_and_norm(sums(), set);
  }
  void stage() override { gpu_.set_bytes(sums(), kPoisonByte, shape_.bytes()); }
  Verdict verify(Problem& /*problem*/, int set) override { return problem_.verify_with(set, shape_.ranks - 1); }

 private:
  void* sums() const { return window_ ? window_->data() : ordinary_.data(); }

  ncclComm_t nccl_;
  std::optional<NcclWindow> window_;
  Tensor ordinary_;
};

Variant fused_norm_variant(const std::string& name, NormProtocol protocol, const NormShape& shape) {
  return {.name = name,
          .prepare = prepare_with<NormProblem>(
              [protocol](NormProblem& problem) { return std::make_unique<FusedNormRunner>(problem, protocol); }),
          .unsupported = [](Device& device) { return Gpu::of(device).all_peers_missing(); },
          .memory_bytes = static_cast<double>(workspace_bytes(protocol, shape))};
}

}  // namespace

std::vector<Variant> gpu_norm_variants(const NormShape& shape, int nodes) {
  const auto bytes = static_cast<double>(shape.bytes());
  std::vector<Variant> variants{
      fused_norm_variant("two-shot", NormProtocol::two_shot, shape),
      fused_norm_variant("low-latency", NormProtocol::low_latency, shape),
      {.name = "unfused",
       .prepare =
           prepare_with<NormProblem>([](NormProblem& problem) { return std::make_unique<UnfusedNormRunner>(problem); }),
       .unsupported = [](Device& device) { return HierarchicalReducer::obstacle(Gpu::of(device)); },
       .uses_nccl = nodes > 1,
       .memory_bytes = 7 * bytes}};
  for (const bool window : {false, true}) {
    variants.push_back({.name = window ? "nccl-window" : "nccl",
                        .role = Role::baseline,
                        .prepare = prepare_with<NormProblem>([window](NormProblem& problem) {
                          return std::make_unique<NcclNormRunner>(problem, window);
                        }),
                        .unsupported = window ? windows_missing : nullptr,
                        .uses_nccl = true,
                        .memory_bytes = bytes});
  }
  return variants;
}

}  // namespace moebench::collectives
