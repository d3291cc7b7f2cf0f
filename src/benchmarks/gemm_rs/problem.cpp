#include "benchmarks/gemm_rs/problem.hpp"

#include "layer/backend.hpp"

namespace moebench::gemm_rs {

GemmRsProblem::GemmRsProblem(Device& on, const GemmRsShape& of, int sets)
    : WorkloadProblem(on, of.workload),
      shape(of),
      cast(input_cast(workload, Stage::gemm2, share)),
      given(on, workload, sets),
      weights(make_weights(on, slice(), sets)),
      input(on, workload.dtype, workload.tokens * workload.layer.top_k, cast.pitch() / 2, sets),
      y(on, workload.dtype, shape.output().slice_rows(), workload.layer.hidden, sets),
      checker_(on, workload, RowOracle::Of::summed_parts, workload.share(0)) {}

double GemmRsProblem::set_bytes(const GemmRsShape& shape) {
  const LayerWorkload& workload = shape.workload;
  const Share share = workload.share(0);
  const std::int64_t pair_bytes = input_cast(workload, Stage::gemm2, share).pitch() + 4 * size_of(DType::int32);
  return static_cast<double>(share.experts * gemm_weight_bytes(workload.layer, Stage::gemm2, share.columns) +
                             workload.tokens * workload.layer.top_k * pair_bytes + shape.output().slice_bytes());
}

// With fp8, also the input before its cast. Under --link host, also the sums that come and go.
double GemmRsProblem::fixed_bytes(const GemmRsShape& shape) {
  const LayerWorkload& workload = shape.workload;
  const Share share = workload.share(0);
  const std::int64_t uncast =
      workload.layer.quant.fp8() ? 2 * workload.tokens * workload.layer.top_k * share.columns : 0;
  const std::int64_t sums = shape.host_link ? 2 * workload.tokens * workload.layer.hidden : 0;
  return RowChecker::memory_bytes(workload) + filling_bytes(weight_slice(workload, Stage::gemm2, share)) +
         static_cast<double>(uncast + sums);
}

SummedPart GemmRsProblem::part_of(int part) const {
  const Share own = workload.share(part);
  const std::uint64_t key = source_key(inputs_.data_seed, kTokenRows, part);
  return {activation_source(key, workload.dtype, workload.layer.quant, own.columns), own.first_column,
          input_cast(workload, Stage::gemm2, own)};
}

void GemmRsProblem::expect(int first_part, int end_part, std::int64_t first_token, std::int64_t end_token) {
  std::vector<SummedPart> parts;
  for (int part = first_part; part < end_part; ++part) parts.push_back(part_of(part));
  const LocalPairs& pairs = given.host;
  std::vector<ExpertTerm> terms;
  for (std::int64_t pair = first_token * workload.layer.top_k; pair < end_token * workload.layer.top_k; ++pair) {
    terms.push_back({pairs.positions[pair], pairs.ids[pair], 1, workload.scales_input() ? 1 : pairs.weights[pair]});
  }
  checker_.expect(std::move(parts), std::move(terms));
}

void GemmRsProblem::load(const Inputs& inputs) {
  inputs_ = inputs;
  given.load(local_pairs(workload, 0, draw_choices(workload, inputs.routing_seed)));
  fill_operand(*device, part_of(rank).input, 0, cast, input);
  incoming_.clear();
  for (int part = 1; shape.host_link && part < workload.parts; ++part) {
    expect(part, part + 1, 0, shape.output().rows_of(0));
    const std::vector<float> sums = checker_.expected_values();
    std::vector<std::uint16_t>& stored = incoming_.emplace_back(sums.size());
    for (std::int64_t i = 0; i < std::ssize(sums); ++i) store_number(workload.dtype, stored.data(), i, sums[i]);
  }
}

Verdict GemmRsProblem::verify_with(int set, Expansion expansion, const ExtraRoundings& extra) {
  const BandedRows output = shape.output();
  expect(0, output.ranks, output.first_row(rank), output.first_row(rank + 1));
  return checker_.allowing(extra).check("y", y.matrix(set), expansion);
}

Verdict GemmRsProblem::verify_outgoing(const std::vector<std::uint16_t>& sums, Expansion expansion) {
  const std::int64_t first = shape.output().first_row(1);
  Tensor sent(*device, workload.dtype, workload.tokens - first, workload.layer.hidden);
  sent.upload(sums);
  expect(0, 1, first, workload.tokens);
  return checker_.check("the sums sent to the host", sent.matrix(), expansion);
}

}  // namespace moebench::gemm_rs
