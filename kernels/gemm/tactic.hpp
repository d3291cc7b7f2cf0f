// The ways to run a grouped GEMM, their names, and the heuristics that pick one.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kernels/common/launch.hpp"
#include "kernels/gemm/shape.hpp"

namespace moebench::kernels {

// Of the tiled kernels, which suit experts with many rows.
struct GemmTactic {
  bool wgmma = false;  // else the mma.sync kernel, which takes any shape on any GPU
  int width = 128;     // weight columns of a tile
  int stages = 3;      // of the shared-memory pipeline
  int cluster = 1;     // 2: neighbouring tiles share one multicast load of the weights
  int band = 16;       // tile order: so many row tiles of an expert go through all columns before the next ones
  int splits = 1;      // split-K: the tiles of the last wave are cut into at most so many pieces

  // "wgmma-128x256-s4-c2-b16-k8", or "mma-128x128".
  std::string name() const;
};

// Of the streaming kernel, which suits experts with so few rows that the time is that of reading their weights once.
struct StreamingTactic {
  int rows = 32;    // of the weights, in a block
  int tokens = 8;   // of one expert, in a block; an expert with more has its weights read again
  int depth = 256;  // of a stage, in 16-bit values; it holds twice as many in fp8
  int stages = 3;

  std::string name() const;  // "stream-32x8x256-s3"
};

// A tactic of any kernel family.
using ExpertTactic = std::variant<GemmTactic, StreamingTactic>;

std::string tactic_name(const ExpertTactic& tactic);
// Any tactic that a kernel implements, whether listed or not.
std::optional<ExpertTactic> parse_expert_tactic(const std::string& name);
// All that are worth timing, for 16-bit weights or for the given ones.
std::vector<ExpertTactic> expert_tactics();
std::vector<ExpertTactic> expert_tactics(const WeightFormat& format);
// Why the tactic cannot run this shape on this device; nothing if it can.
std::optional<std::string> expert_tactic_unfit(const ExpertTactic& tactic, const GemmShape& shape,
                                               const Launch& launch);
// Always one that fits. Here shape.rows is the number of rows to expect, which may be below their bound.
ExpertTactic choose_expert_tactic(const GemmShape& shape, const Launch& launch);

// The same among the tiled kernels alone.
const std::vector<GemmTactic>& gemm_tactics();
std::optional<GemmTactic> parse_gemm_tactic(const std::string& name);
std::optional<std::string> gemm_tactic_unfit(const GemmTactic& tactic, const GemmShape& shape, const Launch& launch);
GemmTactic choose_gemm_tactic(const GemmShape& shape, const Launch& launch);

// The same for the streaming kernel alone. The list holds those that take rows of any length.
const std::vector<StreamingTactic>& streaming_tactics();
std::optional<std::string> streaming_tactic_unfit(const StreamingTactic& tactic, const GemmShape& shape,
                                                  const Launch& launch);

}  // namespace moebench::kernels
