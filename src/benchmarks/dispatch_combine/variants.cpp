#include "benchmarks/dispatch_combine/variants.hpp"

#include <algorithm>
#include <cmath>

#include "benchmarks/dispatch_combine/problem.hpp"

namespace moebench::dispatch_combine {
namespace {

class ExchangeRunner final : public Runner {
 public:
  ExchangeRunner(ExchangeProblem& problem, ExchangeWay way, ExchangePhase timed)
      : problem_(&problem), way_(std::move(way)), timed_(timed), exchange_(problem.exchange(way_.peer_memory)) {}

  // Combine's input is the experts' answer to one untimed dispatch.
  void stage() override {
    problem_->device().synchronize();
    problem_->device().world().all().barrier();  // peers may have been reading what is about to be overwritten
    exchange_->set_padded(way_.padded);
    if (op() != ExchangeOp::dispatch) {
      exchange_->dispatch(problem_->dispatch_args(0), ExchangePhase::whole);
      problem_->run_experts(*exchange_, way_.zero_copy);
    }
    if (op() != ExchangeOp::combine) problem_->poison_received(*exchange_);
  }

  void enqueue_before(int set) override {
    if (timed_ == ExchangePhase::receive) call(op(), ExchangePhase::send, set);
  }
  void enqueue(int set) override {
    if (op() != ExchangeOp::combine) timed_call(ExchangeOp::dispatch, set);
    if (op() != ExchangeOp::dispatch) timed_call(ExchangeOp::combine, set);
  }
  void enqueue_after(int set) override {
    if (timed_ == ExchangePhase::send) call(op(), ExchangePhase::receive, set);
  }

  Verdict verify(Problem& /*problem*/, int set) override {
    Verdict verdict;
    if (op() != ExchangeOp::combine) {
      const ExchangeOracle& oracle = problem_->oracle();
      verdict = oracle.check_received(problem_->device(), exchange_->received(), problem_->answer_rows());
      if (exchange_->shape().fp8) cast_error_ = oracle.measure_cast(problem_->device(), exchange_->received());
    }
    if (op() != ExchangeOp::dispatch) verdict &= problem_->verify_y(set, exchange_->forwards());
    return verdict;
  }

  Fields details() override {
    Fields fields{{"buffer_bytes", exchange_->buffer_bytes()}};
    CastError all;
    for (const CastError& error : problem_->device().world().all().all_gather(cast_error_)) {
      all = {all.change + error.change, all.signal + error.signal};
    }
    if (all.signal > 0) fields.emplace_back("fp8_relative_error", std::sqrt(all.change / all.signal));
    return fields;
  }

 private:
  ExchangeOp op() const { return problem_->op(); }

  void timed_call(ExchangeOp step, int set) {
    if (!way_.split) return call(step, timed_, set);
    call(step, ExchangePhase::send, set);
    call(step, ExchangePhase::receive, set);
  }

  void call(ExchangeOp step, ExchangePhase phase, int set) {
    exchange_->set_padded(way_.padded);
    if (step == ExchangeOp::dispatch) {
      exchange_->dispatch(problem_->dispatch_args(set), phase);
    } else {
      exchange_->combine(problem_->combine_args(*exchange_, way_.zero_copy, set), phase);
    }
  }

  ExchangeProblem* problem_;
  ExchangeWay way_;
  ExchangePhase timed_;
  std::shared_ptr<Exchange> exchange_;
  CastError cast_error_;
};

}  // namespace

int exchange_peers(const Request& request) {
  return request.gpu ? static_cast<int>(std::count(request.node_of_rank.begin(), request.node_of_rank.end(), 0)) : 1;
}

std::vector<Variant> exchange_variants(const Request& request, const ExchangeShape& shape, ExchangeOp op,
                                       ExchangePhase phase) {
  const bool whole = phase == ExchangePhase::whole;
  std::vector<ExchangeWay> ways = cpu_ways();
#if MOEBENCH_HAS_CUDA
  if (request.gpu) ways = gpu_ways(request, shape, op, whole);
#endif

  std::vector<Variant> variants;
  for (const ExchangeWay& way : ways) {
    Variant& variant = variants.emplace_back();
    variant.name = way.name;
    variant.prepare = prepare_with<ExchangeProblem>(
        [way, phase](ExchangeProblem& problem) { return std::make_unique<ExchangeRunner>(problem, way, phase); });
    variant.bracketed = !whole;
    if (way.peer_memory) {
      variant.unsupported = exchange_peers_missing;
    } else {
      // One rank has nothing to give to NCCL, so only our own kernels run.
      variant.check_only = request.gpu && request.ranks() == 1;
      variant.role = variant.check_only ? Role::kernel : Role::baseline;
      variant.memory_bytes = exchange_memory_bytes(shape, 1);
    }
    variant.uses_nccl = request.gpu && (way.peer_memory ? exchange_peers(request) : 1) < request.ranks();
    // NCCL takes its sizes from the host. A combine knows them from its dispatch.
    const bool host_counts = variant.uses_nccl && !way.padded;
    variant.needs_host = host_counts && op != ExchangeOp::combine;
    variant.bakes_routing = host_counts && op == ExchangeOp::combine;
  }
  return variants;
}

}  // namespace moebench::dispatch_combine
