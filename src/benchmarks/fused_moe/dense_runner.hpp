// One of a block's dense stages on its own.
#pragma once

#include <functional>
#include <memory>

#include "benchmarks/fused_moe/layer_problem.hpp"
#include "layer/backend.hpp"

namespace moebench::fused_moe {

using MakeDenseStages = std::function<std::unique_ptr<DenseStages>(Device&, const LayerWorkload&, const DenseWeights&)>;

// `problem` is a RouterProblem or a DenseProblem.
std::unique_ptr<Runner> dense_runner(Problem& problem, const MakeDenseStages& make, Expansion expansion);

}  // namespace moebench::fused_moe
