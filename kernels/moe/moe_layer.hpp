// A whole MoE layer on one GPU: route, sort, the first GEMM with the activation, the second GEMM, and the weighted sum.
// It only enqueues kernels, three or four for few tokens, and no count ever reaches the host.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/dispatch/layout.hpp"
#include "kernels/gemm/grouped_gemm.hpp"
#include "kernels/routing/route.hpp"

namespace moebench::kernels {

struct MoeShape {
  int tokens = 0;  // at most
  int hidden = 0;
  int intermediate = 0;
  int experts = 0;
  int top_k = 0;
  GemmActivation activation = GemmActivation::swiglu;
  WeightFormat format = {};
  // Under tensor parallelism: how many columns of a block of scales lie before this rank's part of the intermediate.
  int intermediate_offset = 0;
  GluForm glu = {};

  GemmShape first_gemm() const {
    const int n_offset = format.block_rows > 1 ? intermediate_offset : 0;
    return {tokens * top_k, intermediate, hidden, experts, WeightOrder::nk, activation, format, n_offset, 0, glu};
  }
  GemmShape second_gemm() const {
    return {tokens * top_k, hidden, intermediate,       experts, WeightOrder::nk, GemmActivation::none,
            format,         0,      intermediate_offset};
  }
};

struct MoeTactics {
  ExpertTactic first;
  ExpertTactic second;
  // For very few pairs: matrix-vector kernels run in place of the sort, both GEMMs and the weighted sum. Shapes that
  // they do not take, a dispatch's bins, and a layer with shared experts beside it keep the two tactics above.
  bool gemv = false;
  // For a thin shard with many tokens: one kernel runs in place of the second GEMM and the weighted sum, and keeps the
  // experts' rows in the L2. Its blocks wait for each other, so it is a cooperative launch on all of Launch::sms.
  // Shapes that it does not take, a dispatch's bins, and bands keep the second tactic above.
  bool summing = false;
};
// The heuristic, for so many pairs with an expert: tokens x top_k, or fewer where other ranks hold experts.
MoeTactics choose_moe_tactics(const MoeShape& shape, int expected_pairs, const Launch& launch);
// The heuristics for MoeTactics::gemv and MoeTactics::summing, which that leaves false.
bool suits_gemv(const MoeShape& shape, int expected_pairs);
bool suits_summing(const MoeShape& shape, int expected_pairs, const Launch& launch);

// Where the parts of a workspace start, in bytes.
struct MoeWorkspace {
  std::size_t gemm = 0;          // the tiled GEMM's own; must be zero before the first call
  std::size_t sort = 0;          // from here on, nothing needs an initial value or lasts between calls
  std::size_t offsets = 0;       // [experts + 1]
  std::size_t sorted_pairs = 0;  // [tokens x top_k]
  std::size_t slots = 0;         // [tokens x top_k]: the position of each pair in the sorted order
  std::size_t intermediate = 0;  // [tokens x top_k, intermediate]; with fp8, at the rows' wide pitch
  std::size_t expert_rows = 0;   // [tokens x top_k, hidden]; with fp8, the cast x before that
  std::size_t bytes = 0;         // of the whole
};
// At most tokens x top_k x (intermediate + hidden) elements, two indices a pair, and 64 MB.
MoeWorkspace moe_workspace(const MoeShape& shape);
// For calls with MoeBands of so many columns. Only `bytes` differs.
MoeWorkspace banded_moe_workspace(const MoeShape& shape, int band);

// For a caller that sends finished columns of y on while later ones are computed. The second GEMM and the weighted sum
// then go band by band.
class MoeBands {
 public:
  struct Place {
    void* rows = nullptr;
    int columns = 0;  // from row to row
  };

  virtual ~MoeBands() = default;
  virtual int columns() const = 0;         // a multiple of kBandGranule, or all; the last band may have fewer
  virtual Launch gemm_launch() const = 0;  // the layer's, or with fewer multiprocessors
  virtual Place place(int band) const = 0;
  // Called once the band's kernels are in the stream.
  virtual void enqueued(int band) = 0;
};

struct MoeArgs {
  DType type = DType::bf16;
  MoeShape shape;
  const void* x = nullptr;               // [tokens, hidden]
  const void* first_weights = nullptr;   // [experts, 2 x intermediate, hidden], linear rows first; relu(2) has no gates
  const void* second_weights = nullptr;  // [experts, hidden, intermediate]
  void* y = nullptr;                     // [tokens, hidden]
  bool weights_scale_input = false;      // as in Llama-4; else they scale the experts' outputs
  MoeTactics tactics;
  void* workspace = nullptr;  // aligned to 256 bytes

  // For quantised weights, as first_gemm() and second_gemm() describe them. With fp8 the layer casts x once for each
  // token, and the first GEMM's results again.
  const void* first_scales = nullptr;
  const void* second_scales = nullptr;
  Fp8Scaling x_scaling = {};
  Fp8Scaling intermediate_scaling = {};
  // Not 0 if x is cast already, as dispatch leaves it: the bytes from one first_gemm().a_row() to the next.
  int fp8_x_pitch = 0;

  // Optional, in `type`. Under tensor parallelism only one rank may add the second.
  const void* first_bias = nullptr;   // [experts, 2 x intermediate], as the weights' rows
  const void* second_bias = nullptr;  // [experts, hidden]
  // Optional: rows [tokens, hidden] that are added to y, such as a shared expert's, and a weight for each.
  const void* addend = nullptr;
  const float* addend_weights = nullptr;
  MoeBands* bands = nullptr;  // optional, in place of `y`; not for dense_mlp or moe_listed_experts
};

// `router` has the tokens of `args.shape`, and with its shared experts also the experts and the top_k. So shared
// experts of the routed ones' shape and format cost no launch: their weights follow those of the others.
cudaError_t moe_layer(const RouteArgs& router, const MoeArgs& args, const Launch& launch);

// One expert on all tokens: the shape has 1 for both experts and top_k, and there is no addend.
cudaError_t dense_mlp(const MoeArgs& args, const Launch& launch);

// The layer and dense_mlp(shared), for shared experts of another shape or format. With few tokens each GEMM of `shared`
// runs beside the layer's. It has a workspace of its own, and its y may be the layer's addend.
cudaError_t moe_layer(const RouteArgs& router, const MoeArgs& args, const MoeArgs& shared, const Launch& launch);

// Routing that was done elsewhere, such as on the ranks that sent the tokens.
struct RoutedTokens {
  const std::int32_t* ids = nullptr;           // [tokens, top_k]; -1 adds nothing, and an expert may repeat
  const float* weights = nullptr;              // [tokens, top_k]
  const std::int32_t* valid_tokens = nullptr;  // optional, in device memory; later rows are neither read nor written
};
// The layer after its router.
cudaError_t moe_experts(const RoutedTokens& routed, const MoeArgs& args, const Launch& launch);

// Only the two GEMMs, on at most tokens x top_k rows of `args.x` that lie in a low-latency dispatch's bins. Each
// expert's output is stored where `lists` says, without a weight, and `args.y` is not used. With fp8 the rows must be
// cast already.
cudaError_t moe_listed_experts(const RowLists& lists, const MoeArgs& args, const Launch& launch);

}  // namespace moebench::kernels
