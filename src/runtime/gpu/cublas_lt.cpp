#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "runtime/gpu/cublas_common.hpp"
#include "runtime/gpu/replay.hpp"
#include "runtime/rest.hpp"
#include "support/race.hpp"

namespace moebench {
namespace {

constexpr int kLtAlgorithms = 4;
constexpr int kLtMostStreams = 8;
constexpr double kLtTrialUs = 500;
constexpr int kLtMostProductsPerTrial = 256;

template <typename Handle, auto kDestroy>
using LtOwner = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyWith<kDestroy>>;
using LtLayout = LtOwner<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

LtLayout lt_layout(DType type, std::int64_t rows, std::int64_t columns) {
  cublasLtMatrixLayout_t layout = nullptr;
  check_cublas(cublasLtMatrixLayoutCreate(&layout, cublas_type(type), rows, columns, rows),
               "cublasLtMatrixLayoutCreate");
  return LtLayout(layout);
}

}  // namespace

class LtGemms::State {
 public:
  State(Gpu& gpu, const ExpertGemms& gemms)
      : gpu_(gpu),
        gemms_(gemms),
        parts_(expert_parts(gemms)),
        weights_(lt_layout(operand_type(gemms), weight_pitch(gemms), gemms.n * gemms.k / weight_pitch(gemms))) {
    cublasLtHandle_t handle = nullptr;
    check_cublas(cublasLtCreate(&handle), "cublasLtCreate");
    handle_.reset(handle);
    cublasLtMatmulDesc_t product = nullptr;
    check_cublas(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F), "cublasLtMatmulDescCreate");
    product_.reset(product);
    describe(CUBLASLT_MATMUL_DESC_TRANSA, weight_operation(gemms));
    for (int lane = 0; lane < std::min<std::int64_t>(kLtMostStreams, std::ssize(parts_)); ++lane) {
      lanes_.push_back({lane == 0 ? nullptr : make_stream(), gpu.allocate(kCublasWorkspaceBytes)});
    }
    if (gemms.fp8() && !lanes_.empty()) {
      describe_scale_modes();
      // The heuristic looks only at whether there are scales, and how they are aligned.
      const auto* some = static_cast<const float*>(static_cast<const void*>(lanes_.front().workspace.get() + 16));
      point_at_scales({.a_scales = some, .weight_scales = some});
    }
    if (!gemms.bias_rows.empty() && !lanes_.empty()) {
      describe(CUBLASLT_MATMUL_DESC_EPILOGUE, std::uint32_t{CUBLASLT_EPILOGUE_BIAS});
      // The same goes for the bias.
      describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, lanes_.front().workspace.get() + gemms.n * size_of(gemms.type));
    }
    for (const ExpertPart& part : parts_) {
      if (!by_rows_.contains(part.rows)) by_rows_.emplace(part.rows, ask_heuristic(part.rows));
    }
  }

  void tune(int sets, const std::function<void(int)>& call) {
    const std::vector<Choice> choices = all_choices();
    if (choices.size() < 2) return;
    const auto record = [&](const Choice& choice, int calls) {
      choice_ = choice;
      if (choice.streams == 1) call(0);  // loads the algorithm's kernels
      return record_alone(gpu_, {.timed = [&call, calls, sets] {
                            for (int i = 0; i < calls; ++i) call(i % sets);
                          }});
    };
    const double passes = std::ceil(kLtTrialUs / record({}, 1)->run() / sets);
    const auto calls = static_cast<int>(
        std::min(passes * sets, std::ceil(kLtMostProductsPerTrial / static_cast<double>(parts_.size()))));
    std::vector<std::unique_ptr<Replay>> trials;
    trials.reserve(choices.size());
    for (const Choice& choice : choices) trials.push_back(record(choice, calls));
    choice_ = choices[fastest_of(static_cast<int>(trials.size()), [&](int trial) {
      const double us = trials[trial]->run();
      rest_after_gemms(us);
      return us;
    })];
  }

  void enqueue(const GemmOperands& operands) {
    for (int lane = 1; lane < choice_.streams; ++lane) wait_for_stream(stream(lane), gpu_.stream(), event_);
    for (int i = 0; i < std::ssize(parts_); ++i) multiply(parts_[i], operands, i % choice_.streams);
    for (int lane = 1; lane < choice_.streams; ++lane) wait_for_stream(gpu_.stream(), stream(lane), event_);
  }

  Choice choice() const { return choice_; }

 private:
  struct Size {
    LtLayout a;
    LtLayout c;
    std::vector<cublasLtMatmulHeuristicResult_t> algorithms;
  };
  struct Lane {
    Stream stream;
    std::shared_ptr<std::byte> workspace;
  };

  cudaStream_t stream(int lane) const { return lane == 0 ? gpu_.stream() : lanes_[lane].stream.get(); }

  template <typename Value>
  void describe(cublasLtMatmulDescAttributes_t attribute, Value value) const {
    check_cublas(cublasLtMatmulDescSetAttribute(product_.get(), attribute, &value, sizeof(Value)),
                 "cublasLtMatmulDescSetAttribute");
  }

  // Fast accumulation stays off: it never adds in fp32, which the formats do for each 128 of k.
  void describe_scale_modes() const {
    if (gemms_.scales == Fp8Scales::tensor) return;
#if CUBLAS_VERSION >= 120900
    const std::int32_t of_rows = gemms_.scales == Fp8Scales::channels ? CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F
                                                                      : CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
    const std::int32_t of_blocks = CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
    describe(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, gemms_.scales == Fp8Scales::blocks ? of_blocks : of_rows);
    describe(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, of_rows);
#else
    throw RunError("scales by block or channel need cuBLAS 12.9 or later");
#endif
  }

  void point_at_scales(const GemmOperands& own) const {
    describe(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, own.weight_scales);
    describe(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, own.a_scales);
  }

  std::vector<Choice> all_choices() const {
    std::int64_t algorithms = 0;
    for (const auto& [rows, size] : by_rows_) algorithms = std::max(algorithms, std::ssize(size.algorithms));
    std::vector<Choice> choices;
    for (int streams = 1; streams <= std::ssize(lanes_); streams *= 2) {
      for (int algorithm = 0; algorithm < algorithms; ++algorithm) choices.push_back({streams, algorithm});
    }
    return choices;
  }

  Size ask_heuristic(std::int64_t rows) const {
    cublasLtMatmulPreference_t preference = nullptr;
    check_cublas(cublasLtMatmulPreferenceCreate(&preference), "cublasLtMatmulPreferenceCreate");
    const LtOwner<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check_cublas(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof value),
                   "cublasLtMatmulPreferenceSetAttribute");
    };
    const DType operands = operand_type(gemms_);
    const auto alignment = [](DType type, std::int64_t pitch) {
      return static_cast<std::uint32_t>(std::gcd(pitch * size_of(type), 256));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{kCublasWorkspaceBytes});
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(operands, gemms_.n * gemms_.k));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(operands, gemms_.k));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(gemms_.output_type(), gemms_.n));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(gemms_.output_type(), gemms_.n));

    Size size{lt_layout(operands, gemms_.k, rows), lt_layout(gemms_.output_type(), gemms_.n, rows), {}};
    size.algorithms.resize(kLtAlgorithms);
    int found = 0;
    check_cublas(
        cublasLtMatmulAlgoGetHeuristic(handle_.get(), product_.get(), weights_.get(), size.a.get(), size.c.get(),
                                       size.c.get(), preference, kLtAlgorithms, size.algorithms.data(), &found),
        "cublasLtMatmulAlgoGetHeuristic");
    if (found == 0) throw RunError("cuBLASLt has no algorithm for {} x {} x {}", rows, gemms_.n, gemms_.k);
    size.algorithms.resize(found);
    return size;
  }

  void multiply(const ExpertPart& part, const GemmOperands& operands, int lane) const {
    const Size& size = by_rows_.at(part.rows);
    const auto& algorithm = size.algorithms[choice_.algorithm < std::ssize(size.algorithms) ? choice_.algorithm : 0];
    const GemmOperands own = part.of(operands);
    if (gemms_.fp8()) point_at_scales(own);
    if (!gemms_.bias_rows.empty()) describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, own.bias);
    const float one = 1;
    const float zero = 0;
    check_cublas(cublasLtMatmul(handle_.get(), product_.get(), &one, own.weights, weights_.get(), own.a, size.a.get(),
                                &zero, own.c, size.c.get(), own.c, size.c.get(), &algorithm.algo,
                                lanes_[lane].workspace.get(), kCublasWorkspaceBytes, stream(lane)),
                 "cublasLtMatmul");
  }

  Gpu& gpu_;
  ExpertGemms gemms_;
  std::vector<ExpertPart> parts_;
  LtLayout weights_;
  LtOwner<cublasLtHandle_t, cublasLtDestroy> handle_;
  LtOwner<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> product_;
  std::map<std::int64_t, Size> by_rows_;
  std::vector<Lane> lanes_;
  Event event_ = make_event();
  Choice choice_;
};

LtGemms::LtGemms(Gpu& gpu, const ExpertGemms& gemms) : state_(std::make_unique<State>(gpu, gemms)) {}

LtGemms::~LtGemms() = default;

std::optional<std::string> LtGemms::unsupported(Gpu& gpu, const ExpertGemms& gemms) {
  try {
    const State trial(gpu, gemms);
  } catch (const RunError& error) {
    return fmt::format("cuBLASLt cannot run this fp8 GEMM here: {}", error.what());
  }
  return std::nullopt;
}

std::optional<std::string> LtGemms::stronger_baseline() {
  constexpr std::size_t kFirstWithGroups = 130400;
  if (cublasLtGetVersion() < kFirstWithGroups) return std::nullopt;
  return "the installed cuBLASLt has grouped GEMMs, which are not used";
}

void LtGemms::enqueue(const GemmOperands& operands) {
  state_->enqueue(operands);
}

void LtGemms::tune(int sets, const std::function<void(int set)>& call) {
  state_->tune(sets, call);
}

LtGemms::Choice LtGemms::choice() const {
  return state_->choice();
}

}  // namespace moebench
