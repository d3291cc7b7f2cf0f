// Sizes and paths that only a GPU has.
#include "kernels/moe/moe_layer.hpp"
#include "layer/gpu/kernel_args.hpp"
#include "layer/weights.hpp"
#include "model/layer_file.hpp"
#include "model/quant.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

TEST(Workspace, StaysWithinItsBound) {
  for (const kernels::MoeShape& shape :
       {kernels::MoeShape{1, 64, 32, 3, 2}, {8192, 4096, 14336, 8, 2}, {37450, 7168, 2048, 4096, 8}}) {
    const std::size_t pairs = static_cast<std::size_t>(shape.tokens) * shape.top_k;
    const std::size_t rows = 2 * pairs * (shape.intermediate + shape.hidden);
    EXPECT_GE(kernels::moe_workspace(shape).bytes, rows);
    EXPECT_LE(kernels::moe_workspace(shape).bytes, rows + 8 * pairs + 64'000'000);
  }
}

// Of real layers in every quantised format, whole and on 8 ranks.
std::vector<LayerWorkload> served_workloads() {
  std::vector<LayerWorkload> workloads;
  for (const char* model : {"gpt-oss-120b", "kimi-k2", "qwen3-30b-a3b", "qwen3-235b-a22b", "mixtral-8x7b"}) {
    for (const std::string& format : quant_names()) {
      if (format == "none") continue;
      const Layer layer = routed_part(load_layer(model), parse_quant(format));
      workloads.push_back({.layer = layer});
      workloads.push_back({.layer = layer, .parallel = Parallel::tp, .parts = 8});
    }
  }
  return workloads;
}

TEST(Workspace, IsNoLargerInAnyFormatThanIn16Bits) {
  for (LayerWorkload workload : served_workloads()) {
    for (const int tokens : {1, 16384}) {
      workload.tokens = tokens;
      for (int rank = 0; rank < workload.parts; ++rank) {
        kernels::MoeShape shape = rank_shape(workload, rank);
        const std::size_t bytes = kernels::moe_workspace(shape).bytes;
        shape.format = WeightFormat::none();
        EXPECT_LE(bytes, kernels::moe_workspace(shape).bytes)
            << workload.layer.name << " " << quant_name(workload.layer.quant) << ", rank " << rank;
      }
    }
  }
}

TEST(Weights, TakeAtMostFivePercentMoreThanInTheCheckpoint) {
  for (const LayerWorkload& workload : served_workloads()) {
    const Layer& layer = workload.layer;
    std::int64_t bytes = 0;
    for (int rank = 0; rank < workload.parts; ++rank) {
      for (const Stage gemm : {Stage::gemm1, Stage::gemm2}) {
        bytes += stored_bytes(weight_slice(workload, gemm, workload.share(rank)), true).total();
      }
    }
    const std::int64_t checkpoint = layer.quant.expert_bytes(layer.hidden, layer.intermediate, layer.gated());
    EXPECT_GE(bytes, checkpoint);
    EXPECT_LE(100 * bytes, 105 * checkpoint) << layer.name << " " << quant_name(layer.quant) << " " << workload.parts;
  }
}

TEST(GpuLayer, FromOneRowAnExpertToMany) {
  MOEBENCH_NEEDS_GPU();
  test::expect_verified(run_moe("--op layer --variant fused --hidden 1352 --intermediate 704 --experts 16 --top-k 4 "
                                "--tokens 1,32,33,150,1500 --dtype fp16 --cache warm"),
                        {"fused"});
}

// The sum takes four places of a row at a time, and drops the rows from the L2. The last run of a row is short.
TEST(GpuLayer, ManyTokensWithFewExpertsEach) {
  MOEBENCH_NEEDS_GPU();
  test::expect_verified(run_moe("--op layer --variant fused --hidden 2112 --intermediate 64 --experts 16 --top-k 3 "
                                "--tokens 2200 --cache warm"),
                        {"fused"});
}

TEST(GpuLayer, PortablePath) {
  MOEBENCH_NEEDS_GPU();
  test::expect_verified(run_moe("--op layer --variant fused --hidden 520 --intermediate 264 --experts 8 --top-k 2 "
                                "--tokens 1,100,700 --path portable --cache warm"),
                        {"fused"});
}

TEST(GpuLayer, OffsetsPastTwoToThe31) {
  MOEBENCH_NEEDS_GPU();
  MOEBENCH_NEEDS_ONE_RANK();
  test::expect_verified(
      run_moe("--op layer --variant fused --hidden 7168 --intermediate 64 --experts 16 --top-k 8 --tokens 37450"),
      {"fused"});
}

}  // namespace
}  // namespace moebench::fused_moe
