// The library baselines of ag_gemm, and a dense GEMM of the same FLOPs as a ceiling.
#include <algorithm>
#include <numeric>

#include "benchmarks/ag_gemm/gpu/sharded_a.hpp"
#include "benchmarks/ag_gemm/gpu/sorter.hpp"
#include "benchmarks/ag_gemm/variants.hpp"
#include "kernels/gather_scatter/gather_scatter.hpp"
#include "layer/backend.hpp"
#include "layer/gpu/cublas_gemm.hpp"

namespace moebench::ag_gemm {
namespace {

constexpr double kCublasBytes = 256 << 20;  // the workspaces of all streams

using Form = BaselineWeights::Form;

Source own_rows(const AgGemmShape& shape) {
  return activation_source(1, shape.type, shape.format, shape.k);
}

// Gives each position its own row of own_rows, in all sets. Tuning on zeros would mislead.
void fill_positions(Gpu& gpu, const AgGemmShape& shape, const CublasGemm& gemm, Tensor& a) {
  if (!shape.format.fp8()) return a.fill(own_rows(shape));
  Tensor cast(gpu, shape.type, shape.pairs(), shape.row_bytes() / 2);
  fill_operand(gpu, own_rows(shape), 0, shape.cast(), cast);
  std::vector<std::int32_t> in_order(shape.pairs());
  std::iota(in_order.begin(), in_order.end(), 0);
  Tensor tokens(gpu, DType::int32, 1, shape.pairs());
  tokens.upload(in_order);
  a.zero();
  gemm.gather(cast.data(), cast.rows(), static_cast<int>(shape.row_bytes()), {tokens.data<std::int32_t>()}, a.data());
  a.replicate();
  gpu.synchronize();  // before the cast rows are freed
}

// NCCL's all-gather, the sort, a copy of the rows into sorted order, cuBLAS, and a copy back. cuBLAS takes the experts'
// row counts on the host; it is given them in advance, which a real layer would pay for with a synchronisation.
class CublasRunner final : public Runner {
 public:
  CublasRunner(AgGemmProblem& problem, bool grouped)
      : problem_(problem),
        shape_(problem.shape),
        gpu_(Gpu::of(problem.device)),
        gather_(gather_of_a(problem, std::nullopt)),
        sorter_(gpu_, shape_),
        sorted_(gpu_, shape_),
        tokens_(gpu_, DType::int32, 1, shape_.pairs()),
        positions_(gpu_, DType::int32, 1, shape_.pairs()),
        weights_(gpu_, problem.slice(), problem.weights, Form::for_cublas) {
    const std::vector<std::int64_t> counts = summarize_routing(problem.host_ids(), shape_.experts).counts;
    if (!grouped) per_expert_.emplace(gpu_, shape_.type, problem.slice(), counts);
    const std::int64_t rows = per_expert_ ? per_expert_->rows() : shape_.pairs();
    sorted_a_ = Tensor(gpu_, shape_.type, rows, per_expert_ ? per_expert_->a_columns() : shape_.k);
    sorted_c_ = Tensor(gpu_, shape_.type, rows, problem.c.columns());
    if (per_expert_) {
      fill_positions(gpu_, shape_, *per_expert_, sorted_a_);
      per_expert_->tune(problem.sets, [&](int set) { multiply(set); });
      return;
    }
    std::vector<GemmOperands> sets(problem.sets);
    for (int set = 0; set < problem.sets; ++set) {
      sets[set] = {sorted_a_.data(), weights_.tensors().values.data(set), sorted_c_.data()};
    }
    grouped_ = std::make_unique<GroupedBatchedGemms>(gpu_, cublas_gemms(shape_.type, problem.slice(), counts), sets);
  }

  void enqueue(int set) override {
    gather_->start(problem_.a.data(set));
    sorter_.by_expert(problem_.ids.data<std::int32_t>(set), sorted_, tokens_.data<std::int32_t>(),
                      positions_.data<std::int32_t>());
    gather_->wait();
    const void* a = gather_->gathered(problem_.a.data(set));
    if (per_expert_) {
      const SortedOrder order{tokens_.data<std::int32_t>(), sorted_.pairs.data<std::int32_t>(),
                              positions_.data<std::int32_t>()};
      per_expert_->gather(a, shape_.tokens, static_cast<int>(shape_.row_bytes()), order, sorted_a_.data());
    } else {
      move_rows(a, shape_.tokens, tokens_, sorted_a_.data(), shape_.k);
    }
    gather_->finish();
    multiply(set);
    move_rows(sorted_c_.data(), sorted_c_.rows(), positions_, problem_.c.data(set), sorted_c_.columns());
  }

  void stage() override {
    gather_->stage();
    sorted_a_.poison();
    sorted_c_.poison();
    weights_.update(problem_.slice());
    if (per_expert_) per_expert_->poison();
  }

  Verdict verify(Problem& /*problem*/, int set) override { return problem_.verify_with(set, Expansion::in_memory); }

  Fields details() override {
    Fields fields = per_expert_ ? per_expert_->details("") : Fields{};
    note_stronger_baseline(fields);
    return fields;
  }

 private:
  void multiply(int set) {
    if (!per_expert_) return grouped_->enqueue(set);
    per_expert_->enqueue(sorted_a_.data(), weights_.tensors().at(set), sorted_c_.data());
  }

  void move_rows(const void* from, std::int64_t from_rows, const Tensor& indices, void* to,
                 std::int64_t columns) const {
    check_cuda(kernels::gather(
                   {from, from_rows, {indices.data()}, to, static_cast<int>(shape_.pairs()), static_cast<int>(columns)},
                   gpu_.launch()),
               "the row gather");
  }

  AgGemmProblem& problem_;
  const AgGemmShape& shape_;
  Gpu& gpu_;
  std::unique_ptr<AllGather> gather_;
  PairSorter sorter_;
  SortedPairs sorted_;
  Tensor tokens_;
  Tensor positions_;
  BaselineWeights weights_;
  Tensor sorted_a_;
  Tensor sorted_c_;
  std::optional<CublasGemm> per_expert_;
  std::unique_ptr<GroupedBatchedGemms> grouped_;
};

// One row of its own for each pair, times the first expert's weights. 4-bit weights are expanded in advance.
class DenseRunner final : public Runner {
 public:
  explicit DenseRunner(AgGemmProblem& problem)
      : problem_(problem),
        gpu_(Gpu::of(problem.device)),
        weights_(gpu_, first_expert(), problem.weights,
                 problem.shape.format.four_bit() ? Form::expanded : Form::for_cublas),
        gemm_(gpu_, problem.shape.type, as_multiplied(), {problem.shape.pairs()}),
        a_(gpu_, problem.shape.type, gemm_.rows(), gemm_.a_columns(), sets_of_a()),
        c_(gemm_.rows() == problem.c.rows()
               ? problem.c
               : Tensor(gpu_, problem.shape.type, gemm_.rows(), problem.c.columns(), problem.sets)) {
    fill_positions(gpu_, problem.shape, gemm_, a_);
    gemm_.tune(problem.sets, [&](int set) { enqueue(set); });
  }

  void enqueue(int set) override { gemm_.enqueue(a_.data(set), weights_.tensors().at(set), c_.data(set)); }
  Fields details() override { return gemm_.details(""); }

  void stage() override {
    weights_.update(first_expert());
    c_.poison();
  }

  Verdict verify(Problem& /*problem*/, int set) override {
    std::vector<ExpertTerm> terms(problem_.shape.pairs());
    for (std::int64_t row = 0; row < std::ssize(terms); ++row) terms[row] = {row, 0};
    return problem_.checker_of(own_rows(problem_.shape), std::move(terms))
        .check("the dense C", c_.matrix(set), Expansion::in_memory);
  }

 private:
  WeightSlice first_expert() const {
    WeightSlice slice = problem_.slice();
    slice.experts = 1;
    return slice;
  }

  WeightSlice as_multiplied() const {
    WeightSlice slice = first_expert();
    if (slice.format().four_bit()) slice.weights.scales.format = WeightFormat::none();
    return slice;
  }

  // Its A is top_k times the problem's, so fewer sets keep it out of the cache.
  int sets_of_a() const {
    const auto cache_bytes = static_cast<std::int64_t>(gpu_.cache_bytes());
    const std::int64_t sets = ceil_div(3 * cache_bytes, problem_.shape.pairs() * problem_.shape.row_bytes());
    return static_cast<int>(std::clamp<std::int64_t>(sets, 1, problem_.sets));
  }

  AgGemmProblem& problem_;
  Gpu& gpu_;
  BaselineWeights weights_;
  CublasGemm gemm_;
  Tensor a_;
  Tensor c_;  // the problem's, unless its rows need padding
};

SkipReason cublas_lt_unsupported(Device& device, const AgGemmShape& shape) {
  return CublasGemm::unsupported(device, shape.type, shape.weights(0, device.world().rank()));
}

// With fp8, also the rows of fill_positions before and after their cast.
double sorted_a_bytes(const AgGemmShape& shape) {
  return static_cast<double>(shape.pairs() * shape.row_bytes() * (shape.format.fp8() ? 4 : 1));
}

Variant cublas_variant(const AgGemmShape& shape, bool grouped) {
  const WeightSlice slice = shape.weights(0, 0);
  const auto c_bytes = static_cast<double>(shape.pairs() * shape.columns(0) * size_of(shape.type));
  const double weight_bytes =
      BaselineWeights::memory_bytes(slice, Form::for_cublas) + CublasGemm::expansion_bytes(slice, shape.pairs());
  const std::string per_expert = shape.format.four_bit() ? kExpandingVariant : "cublaslt";
  return {.name = grouped ? "cublas-grouped" : per_expert,
          .role = Role::baseline,
          .prepare = prepare_with<AgGemmProblem>(
              [grouped](AgGemmProblem& problem) { return std::make_unique<CublasRunner>(problem, grouped); }),
          .unsupported = [shape, grouped](Device& device) -> SkipReason {
            if (grouped && !GroupedBatchedGemms::available()) return "needs cuBLAS 12.5 or later";
            return cublas_lt_unsupported(device, shape);
          },
          .uses_nccl = shape.ranks > 1,
          .needs_host = grouped,  // each call reads its sizes from host arrays
          .bakes_routing = true,
          .memory_bytes = gathered_bytes(shape) + sorted_a_bytes(shape) + c_bytes + weight_bytes + kCublasBytes};
}

}  // namespace

std::vector<Variant> cublas_ag_gemm_variants(const AgGemmShape& shape) {
  std::vector<Variant> variants{cublas_variant(shape, false)};
  if (!shape.format.quantized()) variants.push_back(cublas_variant(shape, true));
  variants.push_back({.name = "dense-cublaslt",
                      .role = Role::baseline,
                      .prepare = prepare_with<AgGemmProblem>(
                          [](AgGemmProblem& problem) { return std::make_unique<DenseRunner>(problem); }),
                      .unsupported = [shape](Device& device) { return cublas_lt_unsupported(device, shape); },
                      .ceiling = true,
                      .memory_bytes = sorted_a_bytes(shape) + kCublasBytes});
  return variants;
}

}  // namespace moebench::ag_gemm
