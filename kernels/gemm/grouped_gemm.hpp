// The grouped GEMM: each position of a sort by expert (kernels/shuffling/sort_pairs.hpp) multiplies one row of A by its
// expert's weights. The counts stay in device memory. Sums are fp32 and round once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/common/dtype.hpp"
#include "kernels/common/launch.hpp"
#include "kernels/gemm/tactic.hpp"
#include "kernels/gemm/tile_table.hpp"

namespace moebench::kernels {

// Which row of a matrix belongs to a position of the sorted order: the position itself, its pair, or its pair's token.
// `slot` is a deprecated name of `sorted`.
enum class RowOf : std::uint8_t { sorted, pair, token, slot = sorted };

struct GroupedGemmArgs {
  DType type = DType::bf16;
  GemmShape shape;
  const void* a = nullptr;        // [., k]
  const void* weights = nullptr;  // see GemmShape::order
  void* c = nullptr;              // [., n]; rows without a position stay unwritten

  // The first position of expert e is offsets[e x offsets_per_expert]; one more entry ends the last expert.
  const std::int32_t* offsets = nullptr;
  int offsets_per_expert = 1;
  const std::int32_t* sorted_pairs = nullptr;  // may be null where all rows are in sorted order
  int top_k = 1;
  RowOf a_rows = RowOf::token;
  RowOf c_rows = RowOf::pair;
  const float* pair_scales = nullptr;  // optional; multiplies a pair's sums before the activation

  // Without persistence there is one block per tile.
  bool persistent = true;
  // Optional. With a table, tiles run as the shards of A arrive; `offsets` then has an entry for each shard.
  ArrivingShards arriving;

  // grouped_gemm_workspace_bytes, zero before the first call. Calls on one stream may share it, whatever their shape.
  void* workspace = nullptr;

  // With an fp8 format, `weights` holds e4m3 values and `a` holds shape.a_row()s, aligned to 16 bytes. `type` is then
  // that of C alone. Each 128 of k is scaled and added in fp32. With a 4-bit format, the weights and their scales are
  // what kernels/quantize/repack.hpp made for this shape and type.
  const void* weight_scales = nullptr;  // for fp8, fp32 values as GemmShape::matrices describes them
  // Bytes from one row to the next; 0 if the rows follow each other without a gap.
  int a_pitch = 0;
  int c_pitch = 0;
  // With fp8: C becomes shape.c_row()s, ready for the next GEMM. Its rows must be sorted, and their pitch a multiple of
  // 16 that is at least shape.c_row().wide_pitch(), which is also what 0 stands for.
  bool casts_c = false;
  Fp8Scaling c_scaling = {};

  // Optional, [experts, weight_columns] of `type`. It is added after the pair's scale and before the activation.
  const void* bias = nullptr;
  // One expert with exactly shape.rows rows, which needs no `offsets`.
  bool dense = false;
  // Promises that the previous kernel of the stream is a GEMM of this library that was not `chained`, and that neither
  // of the two touches what the other writes. The streaming kernel then runs beside it.
  bool beside = false;

  // With `columns` above 0, only so many columns of C from `first_column` on are computed, and `c` holds just those.
  // That needs no gate, no cast and no shape.n_offset. Both numbers are multiples of kBandGranule, unless the band ends
  // with C. A tactic whose width does not divide kBandGranule gives way to one whose width does.
  int first_column = 0;
  int columns = 0;
  // With RowOf::pair for C: c_pitch is only the unit in which a pair counts its distance from `c`, and may be shorter
  // than a row. So the rows can lie in several allocations, such as those of other GPUs.
  bool c_pitch_is_unit = false;
};

// Under 64 MB.
std::size_t grouped_gemm_workspace_bytes();

// The tactic that runs in place of the given one. Pointers that are not 16-byte aligned rule out wgmma and the
// streaming kernel, and a band or rows that arrive during the GEMM rule out the streaming kernel.
ExpertTactic expert_tactic_as_run(const ExpertTactic& tactic, const GroupedGemmArgs& args, const Launch& launch);
GemmTactic gemm_tactic_as_run(GemmTactic tactic, const GroupedGemmArgs& args);
// Whether that is the streaming kernel, which needs no workspace.
bool streams(const GroupedGemmArgs& args, const ExpertTactic& tactic);

// Whether the kernel's own epilogue does what `casts_c` asks for. If not, a second kernel casts the rows in place.
bool casts_in_epilogue(const GemmShape& shape, const ExpertTactic& tactic, const Launch& launch);

// The front end of all kernel families. Returns cudaErrorInvalidValue for a tactic that is unfit. `chained` promises
// that the previous kernel of the stream is a streaming GEMM over the same groups, so that this one may start to read
// its weights before that one has ended.
cudaError_t expert_gemm(const GroupedGemmArgs& given, const ExpertTactic& tactic, bool chained, const Launch& launch);

inline cudaError_t grouped_gemm(const GroupedGemmArgs& args, const GemmTactic& tactic, const Launch& launch) {
  return expert_gemm(args, tactic, false, launch);
}

// With the heuristic's tactic.
inline cudaError_t grouped_gemm(const GroupedGemmArgs& args, const Launch& launch) {
  return expert_gemm(args, choose_expert_tactic(args.shape, launch), false, launch);
}

// The streaming kernel or an error, never another kernel in its place.
cudaError_t streaming_gemm(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained,
                           const Launch& launch);

}  // namespace moebench::kernels
