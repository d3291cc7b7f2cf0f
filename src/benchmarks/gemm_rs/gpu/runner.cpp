#include "benchmarks/gemm_rs/gpu/runner.hpp"

#include "kernels/moe/weighted_sum.hpp"

namespace moebench::gemm_rs {

ScatteringRunner::ScatteringRunner(GemmRsProblem& problem, Scatter scatter, Expansion expansion)
    : problem_(problem), gpu_(Gpu::of(*problem.device)), expansion_(expansion) {
  const BandedRows rows = problem.shape.output();
  if (problem.shape.host_link) {
    std::unique_ptr<HostScatter> host = host_scatter(gpu_, scatter == Scatter::overlapping ? rows : rows.in_one_band());
    host_ = host.get();
    scatter_ = std::move(host);
  } else if (scatter == Scatter::overlapping) {
    scatter_ = overlapping_scatter(gpu_, rows);
  } else {
    scatter_ = (scatter == Scatter::kernel ? kernel_scatter : nccl_scatter)(gpu_, rows);
  }
}

void ScatteringRunner::enqueue(int set) {
  for (int band = 0; band < scatter_->rows().bands(); ++band) {
    compute(band, set);
    scatter_->send(band);
  }
  scatter_->finish(problem_.y.data(set));
}

void ScatteringRunner::stage() {
  scatter_->poison();
  for (int part = 1; host_ != nullptr && part < problem_.workload.parts; ++part) {
    host_->set_incoming(part, problem_.incoming(part));
  }
}

Verdict ScatteringRunner::verify(Problem& /*problem*/, int set) {
  Verdict verdict = problem_.verify_with(set, expansion_, {.between_parts = scatter_->extra_roundings()});
  if (host_ != nullptr) verdict &= problem_.verify_outgoing(host_->outgoing(), expansion_);
  return verdict;
}

void ScatteringRunner::sum_band(int band, int set, const Tensor& expert_rows, const std::int32_t* positions,
                                bool chained) const {
  const LayerWorkload& workload = problem_.workload;
  const BandScatter::Place place = scatter_->place(band, problem_.y.data(set));
  check_cuda(kernels::weighted_sum({.dtype = workload.dtype,
                                    .rows = expert_rows.data(),
                                    .weights = problem_.pair_weights(set),
                                    .slots = positions,
                                    .out = place.rows,
                                    .tokens = workload.tokens,
                                    .top_k = static_cast<int>(workload.layer.top_k),
                                    .hidden = static_cast<int>(scatter_->rows().width(band)),
                                    .chained = chained,
                                    .out_columns = static_cast<int>(place.columns),
                                    .consumes_rows = true},
                                   gpu_.launch()),
             "launching the weighted sum");
}

}  // namespace moebench::gemm_rs
