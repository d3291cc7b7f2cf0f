#include "benchmarks/collectives/problem.hpp"

#include <algorithm>

namespace moebench::collectives {

CollectiveProblem::CollectiveProblem(Device& on, const CollectiveShape& of, int set_count)
    : device(on),
      shape(of),
      sets(set_count),
      input(on, of.type, 1, of.input_elements(), sets, of.misalign),
      bias(of.bias ? Tensor(on, of.type, 1, of.elements, sets, of.misalign) : Tensor()),
      output(on, of.type, 1, of.output_elements(), sets, of.misalign) {}

Source CollectiveProblem::source_of(int rank) const {
  return {source_key(seed_, 0, rank), shape.type};
}

void CollectiveProblem::load(const Inputs& inputs) {
  seed_ = inputs.data_seed;
  input.fill(source_of(device.world().rank()));
  if (shape.bias) bias.fill(source_of(shape.ranks));
}

Verdict CollectiveProblem::verify_output(const void* data, int extra_roundings) {
  if (!shape.sums()) return verify_slices(data);
  RowSums oracle;
  std::vector<Term> terms(shape.ranks + (shape.bias ? 1 : 0));
  for (std::size_t rank = 0; rank < terms.size(); ++rank) {
    terms[rank] = {oracle.add_source(source_of(static_cast<int>(rank))), shape.output_start(device.world().rank())};
  }
  oracle.sum(0, terms, extra_roundings * unit_roundoff(shape.type));
  Verdict verdict = check_rows(device, "output", {data, shape.type, 1, shape.output_elements()}, oracle);
  if (shape.op == CollectiveOp::allreduce && shape.ranks > 1) verdict &= check_same_bits(device, data, shape.bytes());
  return verdict;
}

// Slice r of the output is an exact copy from rank r.
Verdict CollectiveProblem::verify_slices(const void* data) {
  RowSums oracle;
  for (int rank = 0; rank < shape.ranks; ++rank) {
    oracle.copy(rank, oracle.add_source(source_of(rank)), shape.output_start(device.world().rank()));
  }
  return check_rows(device, "output", {data, shape.type, shape.ranks, shape.slice()}, oracle);
}

Verdict check_same_bits(Device& device, const void* data, std::int64_t bytes) {
  const std::vector<std::uint64_t> sums = device.world().all().all_gather(device.checksum(data, bytes));
  const auto other = std::find_if(sums.begin(), sums.end(), [&](std::uint64_t sum) { return sum != sums[0]; });
  if (other == sums.end()) return {};
  return Verdict::wrong(fmt::format("the outputs of ranks 0 and {} differ in their bits", other - sums.begin()));
}

}  // namespace moebench::collectives
