// Our shuffling kernels, and the baselines that are kernels too.
#include "benchmarks/shuffling/gpu/cub_baseline.hpp"
#include "benchmarks/shuffling/gpu/row_list_baseline.hpp"
#include "benchmarks/shuffling/variants.hpp"
#include "runtime/gpu/gpu.hpp"

namespace moebench::shuffling {
namespace {

kernels::IndexShufflingArgs index_args(const IndexProblem& problem, int set, void* workspace) {
  const IndexShape& shape = problem.shape();
  const IndexProblem::Tensors& tensors = problem.tensors();
  return {.scores = tensors.scores.data(set),
          .type = shape.type,
          .tokens = static_cast<int>(shape.tokens),
          .experts = static_cast<int>(shape.layer.experts),
          .top_k = static_cast<int>(shape.layer.top_k),
          .expert_start = static_cast<int>(shape.range.start),
          .expert_end = static_cast<int>(shape.range.end),
          .valid_tokens = shape.valid_tokens ? tensors.valid_tokens.data<std::int32_t>(set) : nullptr,
          .counts = tensors.counts.data<std::int32_t>(set),
          .expert_ids = tensors.expert_ids.data<std::int32_t>(set),
          .token_ids = tensors.token_ids.data<std::int32_t>(set),
          .workspace = workspace};
}

class CountingRunner : public Runner {
 public:
  CountingRunner(const IndexProblem& problem, bool stable) : problem_(problem), stable_(stable) {
    const kernels::IndexShufflingArgs args = index_args(problem, 0, nullptr);
    const std::size_t bytes = kernels::index_shuffling_workspace_bytes(args.tokens, args.experts, args.top_k);
    workspace_ = Tensor::scratch(problem.device(), static_cast<std::int64_t>(bytes));
  }

  void stage() override { workspace_.poison(); }
  void enqueue(int set) override {
    kernels::IndexShufflingArgs args = index_args(problem_, set, workspace_.data());
    args.stable = stable_;
    check_cuda(kernels::index_shuffling(args, Gpu::of(problem_.device()).launch()), "index_shuffling");
  }
  Verdict verify(Problem& /*problem*/, int set) override { return problem_.check(set, stable_); }

 private:
  const IndexProblem& problem_;
  bool stable_;
  Tensor workspace_;
};

Variant counting_variant(const char* name, bool stable) {
  const auto prepare = [=](const IndexProblem& problem) { return std::make_unique<CountingRunner>(problem, stable); };
  return {.name = name, .prepare = prepare_with<IndexProblem>(prepare)};
}

std::unique_ptr<Runner> prepare_cub(const IndexProblem& problem) {
  cudaStream_t stream = Gpu::of(problem.device()).stream();
  std::size_t bytes = 0;
  check_cuda(cub_index_shuffling(index_args(problem, 0, nullptr), bytes, stream), "sizing CUB's workspace");
  const Tensor workspace = Tensor::scratch(problem.device(), static_cast<std::int64_t>(bytes));
  return make_runner([&problem, workspace, bytes, stream](int set) mutable {
    check_cuda(cub_index_shuffling(index_args(problem, set, workspace.data()), bytes, stream), "CUB's sort");
  });
}

kernels::BlockShufflingArgs block_args(const BlockProblem& problem, int set) {
  const BlockShape& shape = problem.shape();
  const BlockProblem::Tensors& tensors = problem.tensors();
  return {.in = tensors.in.data(set),
          .out = tensors.out.data(set),
          .counts = tensors.counts.data<std::int32_t>(set),
          .rows = static_cast<int>(shape.rows()),
          .hidden = static_cast<int>(shape.layer.hidden),
          .ranks = static_cast<int>(shape.ep),
          .experts = static_cast<int>(shape.columns()),
          .expert_start = static_cast<int>(shape.range().start),
          .expert_end = static_cast<int>(shape.range().end),
          .padded = shape.padded,
          .totals = shape.combine ? tensors.totals.data<std::int32_t>(set) : nullptr};
}

std::unique_ptr<Runner> prepare_blocks(const BlockProblem& problem) {
  const auto shuffle = problem.shape().combine ? kernels::combine_shuffling : kernels::split_shuffling;
  return make_runner([&problem, shuffle, launch = Gpu::of(problem.device()).launch()](int set) {
    check_cuda(shuffle(block_args(problem, set), launch), "a shuffling kernel");
  });
}

// As with the copies, the host knows the counts, and no totals are written.
class RowListRunner : public Runner {
 public:
  explicit RowListRunner(const BlockProblem& problem) : problem_(problem) {
    std::vector<RowMove> moves;
    for (const BlockCopy& copy : plan_copies(problem.shape(), problem.host_counts())) {
      for (std::int64_t row = 0; row < copy.rows; ++row) {
        const auto ranked = static_cast<std::int32_t>(copy.ranked + row);
        const auto packed = static_cast<std::int32_t>(copy.packed + row);
        moves.push_back(problem.shape().combine ? RowMove{ranked, packed} : RowMove{packed, ranked});
      }
    }
    moves_ = Tensor(problem.device(), DType::int32, std::ssize(moves), 2, problem.tensors().in.sets());
    moves_.upload(moves);
  }

  void enqueue(int set) override {
    const BlockProblem::Tensors& tensors = problem_.tensors();
    const std::int64_t row_bytes = problem_.shape().layer.hidden * size_of(problem_.shape().type);
    check_cuda(move_listed_rows(tensors.in.data(set), tensors.out.data(set), moves_.data<RowMove>(set),
                                static_cast<int>(moves_.rows()), static_cast<int>(row_bytes),
                                Gpu::of(problem_.device()).launch()),
               "moving the listed rows");
  }
  Verdict verify(Problem& /*problem*/, int set) override { return problem_.check_moved_rows(set); }

 private:
  const BlockProblem& problem_;
  Tensor moves_;
};

}  // namespace

std::vector<Variant> gpu_index_variants() {
  return {counting_variant("counting", false),
          counting_variant("stable", true),
          {.name = "cub", .role = Role::baseline, .prepare = prepare_with<IndexProblem>(prepare_cub)}};
}

std::vector<Variant> gpu_block_variants() {
  const auto prepare_list = [](const BlockProblem& problem) { return std::make_unique<RowListRunner>(problem); };
  return {{.name = "rows", .prepare = prepare_with<BlockProblem>(prepare_blocks)},
          block_copies_baseline(),
          {.name = "row-list",
           .role = Role::baseline,
           .prepare = prepare_with<BlockProblem>(prepare_list),
           .bakes_routing = true}};
}

}  // namespace moebench::shuffling
