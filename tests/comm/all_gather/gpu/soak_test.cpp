// All-gathers and their GEMMs back to back, each on other rows, with one rank late and no barrier between the calls.
// Small shapes matter most: their GEMMs reach the GPU before the pushes that they wait for.
#include "comm/gpu/all_gather.hpp"
#include "kernels/shuffling/sort_pairs.hpp"
#include "oracle/number.hpp"
#include "runtime/tensor.hpp"
#include "support/random.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::test {
namespace {

struct SoakShape {
  int tokens;
  int n;
  int k;
  int experts;
  bool only_copies;
};

enum class Order : std::uint8_t { gemm_after_gather, overlapped, overlapped_without_patience };

// Operands are small integers, so every right result is exact in fp16.
class GatherSoak {
 public:
  static constexpr int kCallsPerReplay = 10;

  GatherSoak(const SoakShape& shape, Order order)
      : shape_(shape),
        order_(order),
        rows_{shape.tokens, std::int64_t{2} * shape.k, ranks_},
        gather_(pushing_all_gather(
            gpu_, rows_,
            {true, order == Order::overlapped_without_patience ? std::optional<std::uint64_t>(0) : std::nullopt,
             shape.only_copies})) {
    std::vector<std::int32_t> ids(shape.tokens);
    for (int token = 0; token < shape.tokens; ++token) ids[token] = expert_of(token);
    ids_.upload(ids);
    weights_.upload(fp16_of(weights_.elements(), [](std::int64_t i) { return small_integer(0, i); }));
    a_.upload(fp16_of(a_.elements(), [](std::int64_t i) { return small_integer(1, i); }));
  }

  void run(bool wgmma, bool graph, std::int64_t calls) {
    const kernels::GemmTactic tactic =
        wgmma ? kernels::choose_gemm_tactic(gemm_shape(), gather_->overlap_launch()) : kernels::GemmTactic{};
    const std::vector<std::uint16_t> expected = fp16_of(c_.elements(), [&](std::int64_t i) { return result(i); });
    const auto enqueue_all = [&] {
      for (int call = 0; call < kCallsPerReplay; ++call) enqueue(call, tactic);
    };
    const auto replay = device().record({[&] { c_.poison(); }, enqueue_all, {}}, graph);
    int wrong_replays = 0;
    for (std::int64_t done = 0; done < calls; done += kCallsPerReplay) {
      replay->run();
      wrong_replays += c_.download<std::uint16_t>() == expected ? 0 : 1;
    }
    EXPECT_EQ(wrong_replays, 0) << tactic.name() << (graph ? " in a graph, " : " eagerly, ") << shape_.tokens
                                << " tokens";
  }

  std::int64_t stops() const { return gather_->stops(); }

 private:
  static int small_integer(int tensor, std::int64_t index) {
    return static_cast<int>(random_bits(tensor, index) % 5) - 2;
  }
  int expert_of(std::int64_t token) const { return static_cast<int>(random_bits(2, token) % shape_.experts); }
  kernels::GemmShape gemm_shape() const { return {shape_.tokens, shape_.n, shape_.k, shape_.experts}; }

  template <typename Value>
  static std::vector<std::uint16_t> fp16_of(std::int64_t count, Value&& value) {
    std::vector<std::uint16_t> bits(count);
    for (std::int64_t i = 0; i < count; ++i) store_number(DType::fp16, bits.data(), i, value(i));
    return bits;
  }

  // A and C hold the rows of all calls, one call after another.
  int result(std::int64_t index) const {
    const std::int64_t row = index / shape_.n;
    const std::int64_t weight_row = std::int64_t{expert_of(row % shape_.tokens)} * shape_.n + index % shape_.n;
    int sum = 0;
    for (int k = 0; k < shape_.k; ++k) {
      sum += small_integer(1, row * shape_.k + k) * small_integer(0, weight_row * shape_.k + k);
    }
    return sum;
  }

  void enqueue(int call, const kernels::GemmTactic& tactic) {
    const int rank = world().rank();
    if (call % 3 != 0 && call % ranks_ == rank) gpu_.set_bytes(delay_.data(), 0, delay_.bytes());
    const void* own = a_.data<char>() + call * rows_.gathered_bytes() + rows_.shard_offset(rank);
    gather_->start(own);
    kernels::GroupedGemmArgs gemm{.type = DType::fp16,
                                  .shape = gemm_shape(),
                                  .a = gather_->gathered(own),
                                  .weights = weights_.data(),
                                  .c = c_.data<std::uint16_t>() + std::int64_t{call} * shape_.tokens * shape_.n,
                                  .offsets = offsets_.data<std::int32_t>(),
                                  .offsets_per_expert = ranks_,
                                  .sorted_pairs = pairs_.data<std::int32_t>(),
                                  .workspace = workspace_.data()};
    sort();
    if (order_ == Order::gemm_after_gather) {
      gather_->wait();
      check_cuda(kernels::grouped_gemm(gemm, tactic, gpu_.launch()), "the GEMM");
    } else {
      gemm.arriving = {.tiles = tiles_.data<kernels::RowTile>(), .shards = ranks_};
      gather_->overlap(gemm, tactic);
    }
    gather_->finish();
  }

  void sort() const {
    const kernels::SortPairsArgs args{.ids = ids_.data<std::int32_t>(),
                                      .tokens = shape_.tokens,
                                      .top_k = 1,
                                      .experts = shape_.experts,
                                      .source_ranks = ranks_,
                                      .offsets = offsets_.data<std::int32_t>(),
                                      .sorted_pairs = pairs_.data<std::int32_t>(),
                                      .workspace = sort_workspace_.data()};
    check_cuda(kernels::sort_pairs(args, gpu_.launch()), "the sort");
    const kernels::TileTableArgs table{args.offsets, shape_.experts, ranks_, tiles_.data<kernels::RowTile>(),
                                       tile_count_.data<std::int32_t>()};
    check_cuda(kernels::build_tile_table(table, gpu_.launch()), "the tile table");
  }

  Tensor bytes(std::size_t count) const { return Tensor::scratch(gpu_, static_cast<std::int64_t>(count)); }

  Gpu& gpu_ = Gpu::of(device());
  int ranks_ = world().size();
  SoakShape shape_;
  Order order_;
  ShardedRows rows_;
  std::unique_ptr<AllGather> gather_;
  Tensor a_{gpu_, DType::fp16, std::int64_t{kCallsPerReplay} * shape_.tokens, shape_.k};
  Tensor c_{gpu_, DType::fp16, a_.rows(), shape_.n};
  Tensor weights_{gpu_, DType::fp16, std::int64_t{shape_.experts} * shape_.n, shape_.k};
  Tensor ids_{gpu_, DType::int32, shape_.tokens, 1};
  Tensor pairs_{gpu_, DType::int32, shape_.tokens, 1};
  Tensor offsets_{gpu_, DType::int32, 1, std::int64_t{shape_.experts} * ranks_ + 1};
  Tensor tile_count_{gpu_, DType::int32, 1, 1};
  Tensor tiles_ = bytes(gemm_shape().most_row_tiles() * sizeof(kernels::RowTile));
  Tensor sort_workspace_ = bytes(kernels::sort_pairs_workspace_bytes(shape_.experts, ranks_));
  Tensor workspace_ = bytes(kernels::grouped_gemm_workspace_bytes());
  Tensor delay_ = bytes(std::size_t{256} << 20U);
};

// Returns how often a GEMM of any rank stopped early. The last shapes take clusters where wgmma runs.
double soak(Order order) {
  // Across nodes NCCL carries every call, which is far slower where ranks share a GPU.
  const std::int64_t calls = setting("MOEBENCH_SOAK_CALLS", world().nodes() > 1 ? GatherSoak::kCallsPerReplay : 100);
  std::int64_t stops = 0;
  for (const SoakShape& shape : {SoakShape{1, 5, 13, 60, true},
                                 {37, 5, 13, 60, true},
                                 {37, 8, 16, 60, true},
                                 {1, 5, 13, 60, false},
                                 {1100, 8, 8, 2, false},
                                 {1100, 8, 8, 2, true}}) {
    GatherSoak soak(shape, order);
    for (const bool graph : {true, false}) {
      soak.run(false, graph, calls);
      if (shape.k % 8 == 0) soak.run(true, graph, calls);
    }
    stops += soak.stops();
  }
  return world().all().max(static_cast<double>(stops));
}

TEST(AllGatherSoak, ThenTheGemm) {
  MOEBENCH_NEEDS_GPU();
  EXPECT_EQ(soak(Order::gemm_after_gather), 0);
}

TEST(AllGatherSoak, BesideTheGemm) {
  MOEBENCH_NEEDS_GPU();
  soak(Order::overlapped);
}

TEST(AllGatherSoak, BesideAGemmThatStopsAtOnce) {
  MOEBENCH_NEEDS_GPU();
  EXPECT_GT(soak(Order::overlapped_without_patience), 0);
}

}  // namespace
}  // namespace moebench::test
