// From the C API's description of weights to that of the kernels.
#pragma once

#include "kernels/c_api/call.hpp"
#include "kernels/gemm/tactic.hpp"

namespace moebench::c_api {

// With no rows. It reads no pointer to data.
kernels::GemmShape shape_of(const mbk_weights& weights, const mbk_activation& activation);
// The same where only the gates matter of the activation.
kernels::GemmShape shape_of(const mbk_weights& weights);

// Of the pointers.
void check_data(const mbk_weights& weights, const WeightFormat& format);
kernels::Fp8Scaling input_scaling(const mbk_weights& weights);

bool names_tactic(const mbk_weights& weights);
// The one that the weights name, or else the heuristic's.
kernels::ExpertTactic tactic_for(const mbk_weights& weights, kernels::GemmShape shape, int expected_rows,
                                 const kernels::Launch& launch);

}  // namespace moebench::c_api
