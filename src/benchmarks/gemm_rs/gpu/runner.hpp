// A variant of gemm-rs on a GPU: one way to compute the partial sums, and one to scatter them.
#pragma once

#include <memory>

#include "benchmarks/gemm_rs/problem.hpp"
#include "comm/gpu/band_scatter.hpp"

namespace moebench::gemm_rs {

class ScatteringRunner : public Runner {
 public:
  // Under --link host that link takes the place of any.
  enum class Scatter : std::uint8_t { overlapping, kernel, nccl };

  void enqueue(int set) override;
  void stage() override;
  Verdict verify(Problem& problem, int set) override;

 protected:
  // Collective.
  ScatteringRunner(GemmRsProblem& problem, Scatter scatter, Expansion expansion);

  // Leaves the band's partial sums at its place.
  virtual void compute(int band, int set) = 0;
  // From the experts' rows, which hold just that band.
  void sum_band(int band, int set, const Tensor& expert_rows, const std::int32_t* positions, bool chained) const;

  GemmRsProblem& problem_;
  Gpu& gpu_;
  std::unique_ptr<BandScatter> scatter_;

 private:
  Expansion expansion_;
  HostScatter* host_ = nullptr;  // scatter_, under --link host
};

}  // namespace moebench::gemm_rs
