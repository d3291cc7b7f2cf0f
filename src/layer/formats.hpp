// The inputs that each weight format gets.
#pragma once

#include <cstdint>

#include "kernels/gemm/shape.hpp"
#include "layer/operand_cast.hpp"
#include "layer/pooled_weights.hpp"
#include "layer/workload.hpp"
#include "results/record.hpp"

namespace moebench {

// Adds `quant` to a case's params, unless the weights have 16 bits.
void add_quant_param(WeightFormat format, Fields& params);

// `matrices` of `rows` x `depth` for each expert, scaled so that products are about `gain` times their inputs.
PooledWeights pooled_weights(std::uint64_t key, DType dtype, WeightFormat format, int matrices, std::int64_t rows,
                             std::int64_t depth, double gain = 1);

kernels::GluForm glu_form(const Layer& layer);

// Input rows for such weights. With quantised ones their magnitudes differ, so that a wrong scale shows.
Source activation_source(std::uint64_t key, DType dtype, WeightFormat format, std::int64_t columns);

// The cast of tokens from that source, and of the rows that either GEMM of a layer reads.
OperandCast token_cast(WeightFormat format, bool ue8m0, std::int64_t columns);
OperandCast input_cast(const LayerWorkload& workload, Stage gemm, const Share& share);
// The first GEMM casts its results for the second, whose own stay in 16 bits.
OperandCast output_cast(const LayerWorkload& workload, Stage gemm, const Share& share);

}  // namespace moebench
