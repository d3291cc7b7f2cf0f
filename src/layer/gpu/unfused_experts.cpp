#include "layer/gpu/unfused_experts.hpp"

#include "kernels/moe/weighted_sum.hpp"
#include "layer/backend.hpp"
#include "layer/gpu/kernel_args.hpp"

namespace moebench {

UnfusedExperts::UnfusedExperts(Gpu& gpu, const LayerWorkload& workload, const std::vector<std::int32_t>& offsets)
    : gpu_(&gpu),
      args_(layer_args(gpu, workload)),
      pairs_(offsets.back()),
      workspace_bytes_(workspace_bytes(workload, gpu.world().rank(), pairs_)),
      token_cast_(gpu, workload.dtype, input_cast(workload, Stage::gemm1, workload.share(gpu.world().rank()))),
      middle_cast_(gpu, workload.dtype, input_cast(workload, Stage::gemm2, workload.share(gpu.world().rank()))),
      sort_workspace_(
          Tensor::scratch(gpu, static_cast<std::int64_t>(kernels::sort_pairs_workspace_bytes(args_.shape.experts)))),
      sorted_pairs_(gpu, DType::int32, args_.shape.tokens, args_.shape.top_k),
      sorted_tokens_(gpu, DType::int32, args_.shape.tokens, args_.shape.top_k),
      positions_(gpu, DType::int32, args_.shape.tokens, args_.shape.top_k) {
  const kernels::MoeShape& shape = args_.shape;
  if (shape.format.fp8()) cast_x_ = Tensor(gpu, DType::fp8, shape.tokens, token_cast_.cast().row.bytes());
  rows_ = Tensor(gpu, args_.type, 0, shape.hidden);  // the weighted sum takes its address even without pairs
  if (pairs_ == 0) return;
  std::vector<std::int64_t> counts(shape.experts);
  for (std::size_t expert = 0; expert < counts.size(); ++expert) counts[expert] = offsets[expert + 1] - offsets[expert];
  const Share share = workload.share(gpu.world().rank());
  first_.emplace(gpu, args_.type, weight_slice(workload, Stage::gemm1, share), counts);
  second_.emplace(gpu, args_.type, weight_slice(workload, Stage::gemm2, share), counts, true);
  rows_ = Tensor(gpu, args_.type, first_->rows(), shape.hidden);
  sums_ = Tensor(gpu, args_.type, first_->rows(), shape.first_gemm().weight_columns());
  middle_ = Tensor(gpu, args_.type, first_->rows(), second_->a_columns());
}

SkipReason UnfusedExperts::unsupported(Device& device, const LayerWorkload& workload) {
  for (const Stage gemm : {Stage::gemm1, Stage::gemm2}) {
    const WeightSlice slice = weight_slice(workload, gemm, workload.share(device.world().rank()));
    if (SkipReason reason = CublasGemm::unsupported(device, workload.dtype, slice, gemm == Stage::gemm2)) return reason;
  }
  return std::nullopt;
}

// A trial holds both GEMMs and the kernels around them: the weights of one alone could stay in the cache, and what the
// streams cost depends on where they fork and join.
void UnfusedExperts::tune(const WeightTensors& first_weights, const WeightTensors& second_weights) {
  if (!first_ || !second_) return;
  constexpr int kTrialTokens = 64;
  const OperandCast& cast = token_cast_.cast();
  Tensor x(*gpu_, args_.type, kTrialTokens, cast.pitch() / 2);
  fill_operand(*gpu_, {1, args_.type}, 0, cast, x);  // zeros would run faster than any real input
  std::vector<std::int32_t> tokens(pairs_);
  for (int pair = 0; pair < pairs_; ++pair) tokens[pair] = pair % kTrialTokens;
  sorted_tokens_.upload(tokens);
  const auto trial = [&](int set) {
    enqueue_experts({x.data(), first_weights.at(set), second_weights.at(set), nullptr, cast.pitch()}, kTrialTokens,
                    {sorted_tokens_.data<std::int32_t>()}, nullptr);
  };
  first_->tune(first_weights.values.sets(), trial);
  second_->tune(first_weights.values.sets(), trial);
}

double UnfusedExperts::workspace_bytes(const LayerWorkload& workload, int rank, std::int64_t pairs) {
  const kernels::MoeShape shape = rank_shape(workload, rank);
  const kernels::GemmShape first = shape.first_gemm();
  const std::int64_t pair_bytes =
      2 * (std::int64_t{shape.hidden} + first.weight_columns()) + shape.format.activation_row_bytes(shape.intermediate);
  const std::int64_t token_bytes =
      3 * size_of(DType::int32) * shape.top_k + (shape.format.fp8() ? first.a_row().bytes() : 0);
  auto bytes = static_cast<double>(pairs * pair_bytes + shape.tokens * token_bytes);
  for (const Stage gemm : {Stage::gemm1, Stage::gemm2}) {
    bytes += CublasGemm::expansion_bytes(weight_slice(workload, gemm, workload.share(rank)), pairs);
  }
  return bytes;
}

void UnfusedExperts::enqueue(const RoutedRows& routed, const ExpertOperands& operands) {
  ExpertOperands own = operands;
  const kernels::QuantizeArgs cast = cast_of_x(routed, own);
  if (cast.rows > 0) check_cuda(kernels::quantize(cast, gpu_->launch()), "launching the cast to fp8");
  check_cuda(kernels::sort_pairs(sort_args(routed), gpu_->launch()), "launching the sort");
  enqueue_sorted(routed, own);
}

void UnfusedExperts::route_and_enqueue(const RouterOperands& router, const ExpertOperands& operands) {
  const kernels::RouteArgs args = router_args(router);
  const RoutedRows routed{args.ids, args.weights};
  ExpertOperands own = operands;
  check_cuda(kernels::route_and_sort(args, sort_args(routed), cast_of_x(routed, own), gpu_->launch()),
             "launching the router");
  enqueue_sorted(routed, own);
}

void UnfusedExperts::poison() {
  for (Tensor* tensor : {&cast_x_, &sorted_pairs_, &sorted_tokens_, &positions_, &rows_, &sums_, &middle_}) {
    tensor->poison();
  }
  if (first_) first_->poison();
  if (second_) second_->poison();
}

Fields UnfusedExperts::details() const {
  Fields fields{{"workspace_bytes", static_cast<std::int64_t>(workspace_bytes_)}};
  for (const auto& [prefix, gemm] : {std::pair{"gemm1_", &first_}, std::pair{"gemm2_", &second_}}) {
    if (!*gemm) continue;
    for (auto& field : (*gemm)->details(prefix)) fields.push_back(std::move(field));
  }
  note_stronger_baseline(fields);
  return fields;
}

kernels::QuantizeArgs UnfusedExperts::cast_of_x(const RoutedRows& routed, ExpertOperands& operands) const {
  if (!token_cast_.cast().active() || operands.cast_pitch != 0) return {};
  kernels::QuantizeArgs cast =
      token_cast_.args(operands.x, cast_x_.rows(), cast_x_.data(), static_cast<int>(cast_x_.columns()));
  cast.valid_rows = routed.count;
  operands.x = cast.output;
  operands.cast_pitch = cast.output_pitch;
  return cast;
}

kernels::SortPairsArgs UnfusedExperts::sort_args(const RoutedRows& routed) const {
  return {.ids = routed.ids,
          .tokens = args_.shape.tokens,
          .top_k = args_.shape.top_k,
          .valid_tokens = routed.count,
          .experts = args_.shape.experts,
          .sorted_pairs = sorted_pairs_.data<std::int32_t>(),
          .sorted_tokens = sorted_tokens_.data<std::int32_t>(),
          .slots = positions_.data<std::int32_t>(),
          .workspace = sort_workspace_.data()};
}

void UnfusedExperts::enqueue_experts(const ExpertOperands& operands, std::int64_t tokens, const SortedOrder& order,
                                     const float* pair_scales) {
  if (!first_ || !second_) return;
  first_->gather(operands.x, tokens, operands.cast_pitch, order, rows_.data());
  enqueue_gemms(rows_.data(), operands, pair_scales, order.pairs, rows_.data());
}

void UnfusedExperts::enqueue_gemms(const void* a, const ExpertOperands& operands, const float* pair_scales,
                                   const std::int32_t* pairs, void* c) {
  if (!first_ || !second_) return;
  first_->enqueue(a, operands.first, sums_.data());
  ActivationArgs activation{args_.type, args_.shape.first_gemm(), sums_.data(), middle_.data(), pair_scales, pairs};
  activation.shape.rows = pairs_;
  second_->activate(activation, middle_cast_.scaling(), operands.first);
  second_->enqueue(middle_.data(), operands.second, c);
}

void UnfusedExperts::enqueue_dense(const ExpertOperands& operands) {
  if (!first_) return;
  ExpertOperands own = operands;
  const kernels::QuantizeArgs cast = cast_of_x({}, own);
  if (cast.rows > 0) {
    check_cuda(kernels::quantize(cast, gpu_->launch()), "launching the cast to fp8");
    first_->gather(own.x, pairs_, own.cast_pitch, {}, rows_.data());
  }
  enqueue_gemms(cast.rows > 0 ? rows_.data() : own.x, own, nullptr, nullptr, own.y);
}

void UnfusedExperts::enqueue_sorted(const RoutedRows& routed, const ExpertOperands& operands) {
  const kernels::MoeShape& shape = args_.shape;
  const SortedOrder order{sorted_tokens_.data<std::int32_t>(), sorted_pairs_.data<std::int32_t>(),
                          positions_.data<std::int32_t>()};
  enqueue_experts(operands, shape.tokens, order, args_.weights_scale_input ? routed.weights : nullptr);
  const kernels::WeightedSumArgs sum{.dtype = args_.type,
                                     .rows = rows_.data(),
                                     .weights = args_.weights_scale_input ? nullptr : routed.weights,
                                     .slots = positions_.data<std::int32_t>(),
                                     .valid_tokens = routed.count,
                                     .out = operands.y,
                                     .tokens = shape.tokens,
                                     .top_k = shape.top_k,
                                     .hidden = shape.hidden,
                                     .addend = operands.addend,
                                     .addend_weights = operands.addend_weights,
                                     .consumes_rows = true};
  check_cuda(kernels::weighted_sum(sum, gpu_->launch()), "launching the weighted sum");
}

}  // namespace moebench
