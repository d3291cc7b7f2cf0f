// Our collectives and NCCL's as variants.
#include "benchmarks/collectives/variants.hpp"
#include "comm/gpu/reducer.hpp"

namespace moebench::collectives {
namespace {

using kernels::Collective;

// Copies of a tensor's sets in memory that a variant owns.
class OwnSets {
 public:
  OwnSets(const Tensor& like, const CollectiveProblem& problem)
      : offset_(problem.shape.misalign * size_of(like.type())),
        stride_(round_up(offset_ + like.bytes(), 256)),
        sets_(problem.sets) {}

  std::int64_t bytes() const { return stride_ * sets_; }
  std::byte* at(void* base, int set) const { return static_cast<std::byte*>(base) + offset_ + set * stride_; }
  // A Tensor lays its sets out the same way, so one copy moves them all.
  void copy_from(const Tensor& tensor, Device& device, void* base) const {
    device.copy(at(base, 0), tensor.data(), bytes() - offset_);
  }

 private:
  std::int64_t offset_;
  std::int64_t stride_;
  int sets_;
};

class KernelRunner final : public Runner {
 public:
  KernelRunner(CollectiveProblem& problem, std::unique_ptr<Reducer> reducer)
      : problem_(problem),
        reducer_(std::move(reducer)),
        inputs_(problem.input, problem),
        outputs_(problem.output, problem) {
    if (problem.shape.symmetric) input_memory_ = Gpu::of(problem.device).symmetric(inputs_.bytes());
    if (problem.shape.symmetric_output) output_memory_ = Gpu::of(problem.device).symmetric(outputs_.bytes());
  }

  void stage() override {
    if (input_memory_) inputs_.copy_from(problem_.input, problem_.device, own_base(input_memory_));
    if (output_memory_) problem_.device.set_bytes(own_base(output_memory_), kPoisonByte, outputs_.bytes());
  }

  void enqueue(int set) override {
    reducer_->enqueue({.type = problem_.shape.type,
                       .elements = problem_.shape.elements,
                       .input = input_memory_ ? inputs_.at(own_base(input_memory_), set) : problem_.input.data(set),
                       .output = output(set),
                       .bias = problem_.bias.data(set),
                       .symmetric_input = input_memory_.get(),
                       .symmetric_output = output_memory_.get()});
  }

  Verdict verify(Problem& /*problem*/, int set) override {
    return problem_.verify_output(output(set), reducer_->extra_roundings());
  }

 private:
  static std::byte* own_base(const SymmetricMemory& memory) { return memory->at<std::byte>(memory->rank); }
  void* output(int set) const {
    return output_memory_ ? outputs_.at(own_base(output_memory_), set) : problem_.output.data(set);
  }

  CollectiveProblem& problem_;
  std::unique_ptr<Reducer> reducer_;
  OwnSets inputs_, outputs_;
  SymmetricMemory input_memory_, output_memory_;
};

// With windows, NCCL reads and writes registered memory. An ordinary input is copied there inside the timed work, as
// ours is; the output stays there.
class NcclRunner final : public Runner {
 public:
  NcclRunner(CollectiveProblem& problem, bool windows)
      : problem_(problem),
        gpu_(Gpu::of(problem.device)),
        nccl_(gpu_.nccl()),
        inputs_(problem.input, problem),
        outputs_(problem.output, problem) {
    if (windows) {
      input_window_.emplace(gpu_.world().all(), nccl_, inputs_.bytes());
      output_window_.emplace(gpu_.world().all(), nccl_, outputs_.bytes());
    }
  }

  void stage() override {
    if (!input_window_) return;
    gpu_.set_bytes(output_window_->data(), kPoisonByte, outputs_.bytes());
    if (problem_.shape.symmetric) inputs_.copy_from(problem_.input, gpu_, input_window_->data());
  }

  void enqueue(int set) override {
    const CollectiveShape& shape = problem_.shape;
    void* input = problem_.input.data(set);
    if (input_window_) {
      void* registered = inputs_.at(input_window_->data(), shape.symmetric ? set : 0);
      if (!shape.symmetric) gpu_.copy(registered, input, problem_.input.bytes());
      input = registered;
    }
    check_nccl(call(input, output(set)), "the NCCL collective");
    if (!shape.bias) return;
    const std::int64_t start = shape.output_start(gpu_.world().rank()) * size_of(shape.type);
    check_cuda(kernels::add_bias(output(set), problem_.bias.data<std::byte>(set) + start, shape.output_elements(),
                                 shape.type, gpu_.launch()),
               "adding the bias");
  }

  // NCCL's rings and trees round after each addition.
  Verdict verify(Problem& /*problem*/, int set) override {
    return problem_.verify_output(output(set), std::max(0, problem_.shape.ranks - (problem_.shape.bias ? 1 : 2)));
  }

  Fields details() override {
    // The communicator decides it, so one window speaks for both.
    const std::optional<bool> symmetric = input_window_ ? input_window_->symmetric() : std::nullopt;
    if (!symmetric) return {};
    return {{"windows_registered", *symmetric}};
  }

 private:
  ncclResult_t call(const void* from, void* to) const {
    const CollectiveShape& shape = problem_.shape;
    const ncclDataType_t type = nccl_type(shape.type);
    switch (shape.op) {
      case CollectiveOp::allreduce:
        return ncclAllReduce(from, to, shape.elements, type, ncclSum, nccl_, gpu_.stream());
      case CollectiveOp::reduce_scatter:
        return ncclReduceScatter(from, to, shape.slice(), type, ncclSum, nccl_, gpu_.stream());
      case CollectiveOp::all_gather:
        return ncclAllGather(from, to, shape.slice(), type, nccl_, gpu_.stream());
      case CollectiveOp::all_to_all:
        break;
    }
    return nccl_all_to_all(from, to, shape.slice() * size_of(shape.type), shape.ranks, nccl_, gpu_.stream());
  }

  void* output(int set) const {
    return output_window_ ? outputs_.at(output_window_->data(), set) : problem_.output.data(set);
  }

  CollectiveProblem& problem_;
  Gpu& gpu_;
  ncclComm_t nccl_;
  OwnSets inputs_;
  OwnSets outputs_;
  std::optional<NcclWindow> input_window_;
  std::optional<NcclWindow> output_window_;
};

Variant node_variant(const std::string& name, Collective collective, const CollectiveShape& shape) {
  const std::int64_t memory = kernels::collective_workspace_bytes(collective, shape.bytes(), shape.ranks) +
                              (shape.symmetric ? shape.bytes() : 0) + (shape.symmetric_output ? shape.bytes() : 0);
  return {.name = name,
          .prepare = prepare_with<CollectiveProblem>([collective](CollectiveProblem& problem) {
            return std::make_unique<KernelRunner>(
                problem, std::make_unique<NodeCollective>(Gpu::of(problem.device), collective, problem.shape.bytes()));
          }),
          .unsupported = [](Device& device) { return Gpu::of(device).all_peers_missing(); },
          .memory_bytes = static_cast<double>(memory)};
}

Variant hierarchical_variant(const CollectiveShape& shape) {
  return {.name = "hierarchical",
          .prepare = prepare_with<CollectiveProblem>([shape](CollectiveProblem& problem) {
            return std::make_unique<KernelRunner>(
                problem, std::make_unique<HierarchicalReducer>(Gpu::of(problem.device), shape.reduction(), shape.type,
                                                               shape.elements));
          }),
          .unsupported = [](Device& device) { return HierarchicalReducer::obstacle(Gpu::of(device)); },
          .memory_bytes = 6 * static_cast<double>(shape.bytes())};
}

Variant nccl_variant(const CollectiveShape& shape, bool windows) {
  return {.name = windows ? "nccl-window" : "nccl",
          .role = Role::baseline,
          .prepare = prepare_with<CollectiveProblem>(
              [windows](CollectiveProblem& problem) { return std::make_unique<NcclRunner>(problem, windows); }),
          .unsupported = windows ? windows_missing : nullptr,
          .uses_nccl = true,
          .memory_bytes = windows ? 2 * static_cast<double>(shape.bytes()) : 0};
}

}  // namespace

SkipReason windows_missing(Device& device) {
  if (!NcclWindow::available()) return "needs NCCL 2.27 or later";
  if (device.nccl_uses_sockets()) return "NCCL has no windows where it takes ranks on one GPU for separate hosts";
  return std::nullopt;
}

std::vector<Variant> gpu_collective_variants(const CollectiveShape& shape, int nodes) {
  std::vector<Variant> variants;
  const auto add = [&](const char* name, Collective collective) {
    variants.push_back(node_variant(name, collective, shape));
  };
  switch (shape.op) {
    case CollectiveOp::allreduce:
      add("one-shot", Collective::allreduce_one_shot);
      add("two-shot", Collective::allreduce_two_shot);
      add("low-latency", Collective::allreduce_low_latency);
      add("low-latency-two-shot", Collective::allreduce_low_latency_two_shot);
      break;
    case CollectiveOp::reduce_scatter:
      add("one-shot", Collective::reduce_scatter_one_shot);
      if (!shape.symmetric) add("push", Collective::reduce_scatter_push);
      add("low-latency", Collective::reduce_scatter_low_latency);
      break;
    case CollectiveOp::all_gather:
      add("one-shot", Collective::all_gather);
      break;
    case CollectiveOp::all_to_all:
      add("one-shot", Collective::all_to_all);
      break;
  }
  if (nodes > 1 && shape.sums()) variants.push_back(hierarchical_variant(shape));
  variants.push_back(nccl_variant(shape, false));
  variants.push_back(nccl_variant(shape, true));
  return variants;
}

}  // namespace moebench::collectives
