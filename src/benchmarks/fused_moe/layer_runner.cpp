#include "benchmarks/fused_moe/layer_runner.hpp"

#include <utility>

#include "layer/block.hpp"
#include "layer/tuner.hpp"

namespace moebench::fused_moe {

LayerRunner::LayerRunner(const LayerBackend& backend, LayerProblem& problem, std::unique_ptr<LocalExperts> experts,
                         Role role, std::optional<ExchangeMode> mode)
    : backend_(&backend),
      problem_(&problem),
      experts_(std::move(experts)),
      first_weights_(problem.first_weights),
      second_weights_(problem.second_weights) {
  const LayerWorkload& workload = problem.workload;
  Device& device = *problem.device;
  if (has(Stage::shared)) experts_->keep_to_gemms();
  if (workload.communicates() && workload.parallel == Parallel::tp) {
    if (role == Role::kernel && !has(Stage::up)) {
      auto own = backend.rank_sum(device, workload, workload.forced_sum.value_or(SumMode::allreduce));
      if (own) sums_.push_back(std::move(own));
    }
    if (sums_.empty()) {
      all_reduce_ = backend.all_reduce(device, workload, role);
      reduced_ = Tensor(device, workload.dtype, 1, reduced_elements(workload));
    }
    fit_experts_to_sum();
    has_trial_ = !sums_.empty() && !workload.forced_sum && tries_gemm_rs(workload, device.world().nodes());
  } else if (workload.communicates() && role == Role::baseline) {
    modes_.emplace_back(device, workload, false);
  } else if (workload.communicates()) {
    const auto modes = mode ? std::vector{*mode} : exchange_modes(workload, device.world().nodes());
    modes_.emplace_back(device, workload, true, modes.front());
    has_trial_ = modes.size() > 1;
  }
  if (has(Stage::down)) latent_x_ = Tensor(device, workload.dtype, problem.x.rows(), workload.layer.hidden);
  const std::int64_t elements = (has(Stage::up) ? first_shared_element(workload) : 0) +
                                (has(Stage::shared) ? padded_shared_rows(problem.y.rows()) * problem.y.columns() : 0);
  if (has(Stage::up) || has(Stage::shared)) block_rows_ = Tensor(device, workload.dtype, 1, elements);
}

void LayerRunner::use_weights(const WeightTensors& first, const WeightTensors& second) {
  first_weights_ = first;
  second_weights_ = second;
  expansion_ = Expansion::in_memory;
}

Fields LayerRunner::details() {
  Fields fields = experts_->details();
  if (problem_->workload.layer.quant.quantized()) {
    fields.emplace_back("weight_bytes", first_weights_.bytes() + second_weights_.bytes() + problem_->dense.bytes());
  }
  if (problem_->workload.layer.shared.intermediate > 0) fields.emplace_back("shared_among_routed", !has(Stage::shared));
  for (auto& field : dense_ ? dense_->details() : Fields{}) fields.push_back(std::move(field));
  for (auto& field : modes_.empty() ? Fields{} : modes_.front().details()) fields.push_back(std::move(field));
  if (!sums_.empty()) fields.emplace_back("mode", mode_name(sums_.front()->mode()));
  fields.insert(fields.end(), mode_times_.begin(), mode_times_.end());
  return fields;
}

// Which is faster depends on the links, so they are timed.
template <typename Mode, typename Name>
void LayerRunner::keep_fastest(std::vector<Mode>& modes, Name name) {
  std::vector<TacticCandidate> candidates;
  for (std::size_t i = 0; i < modes.size(); ++i) {
    candidates.push_back({name(modes[i]), std::nullopt, [this, i](int set) {
                            running_ = i;
                            enqueue(set);
                          }});
  }
  const Autotuned tuned = autotune(*problem_->device, candidates, problem_->y.sets());
  mode_times_ = {{"modes_timed", tuned.details.front().second}};
  std::swap(modes.front(), modes[tuned.winner]);
  modes.erase(modes.begin() + 1, modes.end());
  running_ = 0;
  fit_experts_to_sum();
  problem_->device->world().all().barrier();
  problem_->reset();
}

// Collective. No case is skipped for the sake of a trial, so it comes when all variants have taken their memory. The
// checks of the results still need theirs.
bool LayerRunner::has_room_to_try(const std::string& mode, double bytes) {
  const Device& device = *problem_->device;
  if (!device.world().all().any(device.free_bytes() < bytes + RowChecker::memory_bytes(problem_->workload)))
    return true;
  mode_times_ = {{"modes_left_out", mode + ": too little memory is left to time it"}};
  return false;
}

void LayerRunner::try_gemm_rs() {
  const LayerWorkload& workload = problem_->workload;
  if (!has_room_to_try(mode_name(SumMode::gemm_rs), backend_->gemm_rs_bytes(workload))) return;
  sums_.push_back(backend_->rank_sum(*problem_->device, workload, SumMode::gemm_rs));
  keep_fastest(sums_, [](const auto& own) { return mode_name(own->mode()); });
}

void LayerRunner::try_low_latency() {
  constexpr ExchangeMode kMode = ExchangeMode::low_latency;
  const LayerWorkload& workload = problem_->workload;
  if (!has_room_to_try(mode_name(kMode), mode_bytes(workload, kMode, workload.parts))) return;
  modes_.emplace_back(*problem_->device, workload, true, kMode);
  keep_fastest(modes_, [](const ExpertParallel& own) { return mode_name(own.mode()); });
}

void LayerRunner::fit_experts_to_sum() {
  if (sums_.size() == 1 && sums_.front()->bands() != nullptr) experts_->keep_to(*sums_.front()->bands());
}

void LayerRunner::enqueue(int set) {
  const void* x = problem_->x.data(set);
  if (has(Stage::down)) {
    dense_->project(Stage::down, x, latent_x_.data(), set);
    x = latent_x_.data();
  }
  problem_->workload.parallel == Parallel::ep ? enqueue_expert_parallel(x, set) : enqueue_on_all_tokens(x, set);
}

void LayerRunner::enqueue_on_all_tokens(const void* x, int set) {
  const bool reduces_early = reduces_before_norm(problem_->workload);
  void* y = problem_->y.data(set);
  void* own_y = all_reduce_ && !reduces_early ? reduced_.data() : y;
  const RouterOperands router = problem_->router.operands(set);
  ExpertOperands operands{x, first_weights_.at(set), second_weights_.at(set), block_rows_.data()};
  if (!sums_.empty()) {
    own_y = sums_[running_]->partial_sums();
    operands.bands = sums_[running_]->bands();
  }
  if (!has(Stage::up)) {
    operands.y = own_y;
    operands.addend = shared_rows(block_rows_);
    operands.addend_weights = router.shared_weights;
  }
  if (problem_->workload.layer.as_shipped) {
    dense_->route_and_enqueue(*experts_, router, operands, shared_rows(block_rows_), set);
  } else {
    experts_->route_and_enqueue(router, operands);
  }
  if (!sums_.empty()) return sums_[running_]->finish(y);
  if (reduces_early) all_reduce_(block_rows_.data(), reduced_.data());
  const Tensor& rows = reduces_early ? reduced_ : block_rows_;
  if (has(Stage::up)) finish(rows.data(), shared_rows(rows), own_y, set);
  if (own_y != y) all_reduce_(own_y, y);
}

void LayerRunner::enqueue_expert_parallel(const void* x, int set) {
  const RouterOperands router = problem_->router.operands(set);
  backend_->route(*problem_->device, problem_->workload.layer.as_shipped ? dense_->with_gemm(router, set) : router);
  std::function<void()> shared_experts;
  if (has(Stage::shared)) shared_experts = [&] { dense_->shared(router.x, shared_rows(block_rows_), set); };
  void* y = problem_->y.data(set);
  void* routed = has(Stage::up) ? block_rows_.data() : y;
  if (!modes_.empty()) {
    modes_[running_].enqueue({x, router.ids, router.weights, static_cast<int>(router.tokens)}, *experts_,
                             first_weights_.at(set), second_weights_.at(set), routed, shared_experts);
  } else if (const auto& given = problem_->received) {
    if (shared_experts) shared_experts();
    const GivenPairs& pairs = given->pairs;
    experts_->enqueue(
        {pairs.ids.data<std::int32_t>(set), pairs.weights.data<float>(set), pairs.rows.data<std::int32_t>(set)},
        {given->x.data(set), first_weights_.at(set), second_weights_.at(set), given->y.data(set)});
  }
  finish(modes_.empty() ? x : routed, shared_rows(block_rows_), y, set);
}

void LayerRunner::finish(const void* routed, const void* shared, void* y, int set) {
  if (has(Stage::up)) {
    dense_->project(Stage::up, routed, y, set);
    routed = y;
  }
  if (shared != nullptr) dense_->add(routed, shared, problem_->router.shared_weights.data<float>(set), y);
}

void* LayerRunner::shared_rows(const Tensor& rows) const {
  if (!has(Stage::shared)) return nullptr;
  return rows.data<std::uint16_t>() + (has(Stage::up) ? first_shared_element(problem_->workload) : 0);
}

void LayerRunner::stage() {
  if (std::exchange(has_trial_, false)) modes_.empty() ? try_gemm_rs() : try_low_latency();
  for (const auto& sum : sums_) sum->poison();
  for (ExpertParallel& mode : modes_) mode.poison();
  experts_->poison();
  if (dense_) dense_->poison();
  for (Tensor* rows : {&latent_x_, &block_rows_, &reduced_}) rows->poison();
}

std::unique_ptr<LayerRunner> own_layer_runner(const LayerBackend& backend, LayerProblem& problem,
                                              const TacticPair& tactics, std::optional<ExchangeMode> mode) {
  Device& device = *problem.device;
  auto runner = std::make_unique<LayerRunner>(backend, problem, backend.experts(device, problem.experts, tactics),
                                              Role::kernel, mode);
  if (problem.workload.layer.as_shipped)
    runner->use_dense(backend.dense_stages(device, problem.workload, problem.dense));
  return runner;
}

}  // namespace moebench::fused_moe
