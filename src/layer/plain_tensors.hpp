// Weights and cast rows as checkpoints and servers have them, for plug-ins. docs/plugins.md describes the layouts.
#pragma once

#include <string>

#include "layer/row_checker.hpp"
#include "plugin/port.hpp"

namespace moebench {

// Adds the tensor `name`, with gate rows first, and those that the slice has of name_scales, name_zero_points,
// name_global_scales and name_bias.
void add_plain_weights(PluginData& data, const std::string& name, const WeightSlice& slice);
// What that allocates for a while.
double plain_filling_bytes(const WeightSlice& slice);

// Adds the problem's `rows` as the input `name`. If they have been cast, their scales are apart in name_scales.
void add_plain_input(PluginData& data, const std::string& name, const Tensor& rows, const OperandCast& cast);
// The same for an output. The result brings a set's rows into `rows`, for the check.
std::function<void(int set)> add_plain_output(PluginData& data, const std::string& name, const Tensor& rows,
                                              const OperandCast& cast);

// MOEBENCH_ROUNDS_WEIGHTS, if it would widen the tolerance for this format.
std::uint32_t weight_roundings(const WeightFormat& format);
ExtraRoundings extra_roundings(const PluginTerms& terms);

}  // namespace moebench
