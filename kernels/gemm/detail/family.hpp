// A family of grouped GEMM kernels, as the front end (tactic.cpp, grouped_gemm.cpp) sees it. To add a kernel, write a
// family and put it into `gemm_families`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/gemm/grouped_gemm.hpp"

namespace moebench::kernels {

class GemmFamily {
 public:
  virtual ~GemmFamily() = default;

  virtual bool owns(const ExpertTactic& tactic) const = 0;
  // Those that are worth timing.
  virtual std::vector<ExpertTactic> tactics(const WeightFormat& format) const = 0;
  // Nothing unless the name is that of a tactic which the family implements.
  virtual std::optional<ExpertTactic> parse(const std::string& name) const = 0;
  // Its best tactic that fits, or nothing if a later family of the list does better.
  virtual std::optional<ExpertTactic> choose(const GemmShape& shape, const Launch& launch) const = 0;
  // Whether it can work on these operands, whatever the tactic.
  virtual bool accepts(const GroupedGemmArgs& args) const = 0;

  // These take only tactics that the family owns.
  // The one that runs in its place, on operands that the family accepts and whose pitches are not 0.
  virtual ExpertTactic as_run(const ExpertTactic& tactic, const GroupedGemmArgs& /*args*/) const { return tactic; }
  virtual std::optional<std::string> unfit(const ExpertTactic& tactic, const GemmShape& shape,
                                           const Launch& launch) const = 0;
  // Whether it can cast C to fp8. A row's scale that depends on all its columns is beyond any epilogue.
  virtual bool casts(const ExpertTactic& /*tactic*/, const GemmShape& /*shape*/, const Launch& /*launch*/) const {
    return false;
  }
  // The arguments are valid, and their pitches are not 0.
  virtual cudaError_t run(const GroupedGemmArgs& args, const ExpertTactic& tactic, bool chained,
                          const Launch& launch) const = 0;
};

const GemmFamily& streaming_family();
const GemmFamily& wgmma_family();
const GemmFamily& mma_family();

// In the order in which they may choose. The last one takes everything.
const std::vector<const GemmFamily*>& gemm_families();
const GemmFamily& family_of(const ExpertTactic& tactic);

}  // namespace moebench::kernels
