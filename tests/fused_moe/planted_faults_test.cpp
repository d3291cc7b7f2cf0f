// Faults that kernels for quantised weights are prone to. Each is planted in the operands of a right GEMM, which then
// computes what the faulty one would, and the verification must catch it.
#include <algorithm>
#include <cstring>

#include "benchmarks/fused_moe/layer_runner.hpp"
#include "benchmarks/fused_moe/variants.hpp"
#include "layer/checkpoint.hpp"
#include "model/quant.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

using Bytes = std::vector<std::uint8_t>;

// Under tensor parallelism each rank of the test takes its own share, without communication.
LayerWorkload workload_in(const std::string& format, std::int64_t hidden, std::int64_t intermediate, int parts = 1) {
  LayerWorkload workload{.layer = {.hidden = hidden, .intermediate = intermediate, .experts = 2, .top_k = 2},
                         .tokens = 3,
                         .parallel = parts == 1 ? Parallel::none : Parallel::tp,
                         .parts = parts};
  workload.layer.quant = parse_quant(format);
  return workload;
}

std::vector<std::string> quantized_formats() {
  std::vector<std::string> names = quant_names();
  std::erase(names, "none");
  return names;
}

// The values and scales of fp8 weights, or the checkpoint of 4-bit ones, on the host.
class EditedWeights {
 public:
  EditedWeights(const WeightSlice& of, const WeightTensors& stored)
      : slice(of), stored_(stored), source_(of.format().four_bit() ? make_checkpoint(test::device(), of) : stored) {
    values = source_.values.download<std::uint8_t>();
    scales = source_.scales.download<std::uint8_t>();
  }

  // Every row's block `to` gets the scale of its block `from(to)`.
  template <typename From>
  void take_blocks(From from) {
    const std::int64_t blocks = slice.scale_columns();
    take_scales([&](std::int64_t index) { return index - index % blocks + from(index % blocks); });
  }
  // The same among the block scales of all experts.
  template <typename From>
  void take_scales(From from) {
    const bool four_bit = slice.format().four_bit();
    const std::int64_t size = four_bit ? slice.format().scale_bits() / 8 : 4;
    const std::int64_t first = four_bit ? Checkpoint{slice}.part_at(Checkpoint::kBlockScales) : 0;
    const Bytes before = scales;
    for (std::int64_t i = 0; i < slice.experts * slice.expert_scales(); ++i) {
      std::memcpy(&scales[first + i * size], &before[first + from(i) * size], size);
    }
  }

  void store() {
    source_.values.upload(values);
    source_.scales.upload(scales);
    if (slice.format().four_bit()) stored_.repack(test::device(), slice, source_);
  }

  WeightSlice slice;
  Bytes values;
  Bytes scales;

 private:
  WeightTensors stored_;
  WeightTensors source_;
};

std::string flaw_of(GemmProblem& problem) {
  problem.reset();
  const std::unique_ptr<Runner> runner = own_variants().gemm(problem, "");
  runner->enqueue(0);
  test::device().synchronize();
  return problem.verify(0).flaw;
}

template <typename Plant>
void expect_caught(const LayerWorkload& workload, Stage gemm, Plant plant) {
  SCOPED_TRACE(quant_name(workload.layer.quant) + (gemm == Stage::gemm1 ? ", gemm1" : ", gemm2"));
  GemmProblem problem(test::device(), workload, gemm, 1);
  problem.load({1, 1});
  EditedWeights weights(weight_slice(workload, gemm, problem.share), problem.weights);
  weights.store();
  EXPECT_EQ(flaw_of(problem), "");
  plant(weights);
  weights.store();
  EXPECT_NE(flaw_of(problem), "");
}

TEST(PlantedFaults, AnotherExpertsScales) {
  MOEBENCH_NEEDS_ONE_RANK();
  for (const std::string& format : quantized_formats()) {
    for (const Stage gemm : {Stage::gemm1, Stage::gemm2}) {
      expect_caught(workload_in(format, 64, 32), gemm, [](EditedWeights& weights) {
        const std::int64_t each = weights.slice.expert_scales();
        weights.take_scales([&](std::int64_t index) { return (index + each) % (2 * each); });
      });
    }
  }
  expect_caught(workload_in("nvfp4", 64, 32), Stage::gemm2, [](EditedWeights& weights) {
    std::swap_ranges(weights.scales.begin(), weights.scales.begin() + 4, weights.scales.begin() + 4);
  });
}

TEST(PlantedFaults, TheScalesOfTwoBlocksSwapped) {
  MOEBENCH_NEEDS_ONE_RANK();
  const auto swap = [](EditedWeights& weights) {
    weights.take_blocks([](std::int64_t block) { return block < 2 ? 1 - block : block; });
  };
  for (const std::string& format : quantized_formats()) {
    if (parse_quant(format).block_columns == WeightFormat::kWhole) continue;
    expect_caught(workload_in(format, 384, 16), Stage::gemm1, swap);
    expect_caught(workload_in(format, 16, 384), Stage::gemm2, swap);
  }
}

// Rank 0 of 8 ends inside a block of 1536 columns, and rank 1 begins inside one of either width.
TEST(PlantedFaults, AShardThatCutsABlockUsesOneScaleThroughout) {
  for (const std::int64_t intermediate : {1536, 640}) {
    const LayerWorkload workload = workload_in("fp8-block", 16, intermediate, 8);
    const std::int64_t blocks =
        weight_slice(workload, Stage::gemm2, workload.share(test::world().rank())).scale_columns();
    if (blocks == 1) continue;
    expect_caught(workload, Stage::gemm2,
                  [](EditedWeights& weights) { weights.take_blocks([](std::int64_t) { return 0; }); });
    expect_caught(workload, Stage::gemm1, [blocks](EditedWeights& weights) {
      weights.take_scales([blocks](std::int64_t index) { return index - index % blocks; });
    });
  }
}

TEST(PlantedFaults, APartialGroupWithoutAScaleOfItsOwn) {
  MOEBENCH_NEEDS_ONE_RANK();
  for (const char* format : {"int4-g128", "fp8-block"}) {
    expect_caught(workload_in(format, 16, 704), Stage::gemm2, [](EditedWeights& weights) {
      EXPECT_EQ(weights.slice.scale_columns(), 6);
      weights.take_blocks([](std::int64_t block) { return std::min<std::int64_t>(block, 4); });
    });
  }
}

TEST(PlantedFaults, AShardOneGroupWideHasOneGroupInTheFirstGemmToo) {
  MOEBENCH_NEEDS_ONE_RANK();
  LayerWorkload workload = workload_in("int4-g128", 4096, 1024, 8);
  workload.layer.experts = workload.layer.top_k = workload.tokens = 1;
  expect_caught(workload, Stage::gemm1, [](EditedWeights& weights) {
    EXPECT_EQ(weights.slice.scale_columns(), 32);
    weights.take_blocks([](std::int64_t) { return 0; });
  });
}

// From rank 1 on, a shard of 2880 columns begins inside a group. What lies around it in its checkpoint is not zero.
TEST(PlantedFaults, PaddingInPlaceOfAShardsLastColumns) {
  expect_caught(workload_in("mxfp4", 16, 2880, 8), Stage::gemm2, [](EditedWeights& weights) {
    const std::size_t row_bytes = std::size_t{4} * Checkpoint{weights.slice}.row_words();
    for (std::size_t end = row_bytes; end <= weights.values.size(); end += row_bytes) {
      std::fill_n(&weights.values[end - 4], 4, 0);
    }
  });
}

TEST(PlantedFaults, ZeroPointsThatWrap) {
  MOEBENCH_NEEDS_ONE_RANK();
  for (const unsigned extreme : {0U, 15U}) {
    expect_caught(workload_in("int4z-g32", 16, 512), Stage::gemm2, [extreme](EditedWeights& weights) {
      const Checkpoint layout{weights.slice};
      for (auto at = layout.part_at(Checkpoint::kZeroPoints); at < layout.part_at(Checkpoint::kBlockScales); ++at) {
        for (const unsigned shift : {0U, 4U}) {
          if ((weights.scales[at] >> shift & 15U) == extreme) weights.scales[at] ^= 15U << shift;
        }
      }
    });
  }
}

TEST(PlantedFaults, TheGatesTakeTheLinearWeightsScale) {
  MOEBENCH_NEEDS_ONE_RANK();
  expect_caught(workload_in("fp8-tensor", 64, 32), Stage::gemm1, [](EditedWeights& weights) {
    weights.take_scales([](std::int64_t index) { return index - index % 2; });
  });
  expect_caught(workload_in("nvfp4", 64, 32), Stage::gemm1, [](EditedWeights& weights) {
    const std::int64_t gates = Checkpoint{weights.slice}.part_at(Checkpoint::kGateScale);
    std::copy_n(weights.scales.begin(), gates, weights.scales.begin() + gates);
  });
}

TEST(PlantedFaults, ACastThatIgnoresUe8m0) {
  MOEBENCH_NEEDS_ONE_RANK();
  LayerWorkload workload = workload_in("fp8-block", 256, 32);
  workload.layer.ue8m0_scales = true;
  GemmProblem problem(test::device(), workload, Stage::gemm1, 1);
  problem.load({1, 1});
  EXPECT_EQ(flaw_of(problem), "");
  problem.workload.layer.ue8m0_scales = problem.cast_out.ue8m0 = false;
  EXPECT_THAT(flaw_of(problem), testing::HasSubstr("the scale of"));
}

// Of the layer's output, once `edit` has changed its problem.
template <typename Edit>
void expect_zeros(const std::string& format, Edit edit) {
  SCOPED_TRACE(format);
  const LayerWorkload workload = workload_in(format, 144, 136);
  const LayerBackend& backend = layer_backend(test::device().is_gpu());
  LayerProblem problem(test::device(), workload, 1);
  problem.load({1, 1});
  edit(problem);
  LayerRunner runner(backend, problem, backend.experts(test::device(), workload, {}), Role::kernel);
  problem.reset();
  runner.stage();
  runner.enqueue(0);
  const auto y = problem.y.download<std::uint16_t>();
  EXPECT_EQ(std::ranges::count_if(y, [](std::uint16_t bits) { return bits % 0x8000 != 0; }), 0);
}

TEST(BlocksOfZeros, InTheTokensOrTheWeightsAndSoInTheIntermediate) {
  MOEBENCH_NEEDS_ONE_RANK();
  for (const char* format : {"fp8-block", "fp8-channel", "fp8-tensor", "mxfp4", "nvfp4", "int4-g32"}) {
    expect_zeros(format, [](LayerProblem& problem) { problem.x.zero(); });
    expect_zeros(format, [](LayerProblem& problem) {
      EditedWeights weights(weight_slice(problem.workload, Stage::gemm1, problem.share), problem.first_weights);
      std::ranges::fill(weights.values, weights.slice.format().values == WeightFormat::Values::uint4 ? 0x88 : 0);
      weights.store();
    });
  }
}

}  // namespace
}  // namespace moebench::fused_moe
