// What follows a tensor-parallel layer, in one kernel: the sum over the ranks, the residual, an RMSNorm, and optionally
// the cast to fp8 for the next GEMM.
//
//   new_residual[t] = the ranks' input[t] in order, plus residual[t]      in fp32, rounded once
//   output[t] = new_residual[t] / sqrt(mean of new_residual[t]^2 + epsilon) x weights      the same, and then cast
//
// Every rank gets the same bits. The rules for a workspace are those of collectives.hpp.
#pragma once

#include <cstdint>

#include "kernels/common/dtype.hpp"
#include "kernels/common/launch.hpp"
#include "kernels/common/peers.hpp"
#include "kernels/quantize/fp8_row.hpp"

namespace moebench::kernels {

// All arrays are aligned to 16 bytes.
struct AddNormArgs {
  DType type = DType::bf16;  // bf16 or fp16
  int tokens = 0;
  int hidden = 0;                  // a multiple of 8
  const void* input = nullptr;     // [tokens, hidden]
  const void* residual = nullptr;  // [tokens, hidden], the same on all ranks
  const void* weights = nullptr;   // [hidden], the same on all ranks
  void* new_residual = nullptr;    // [tokens, hidden]; may be `residual`
  void* output = nullptr;          // [tokens] rows, output_pitch() bytes apart
  float epsilon = 1e-6F;
  WeightFormat format = {};  // with fp8, the output holds its Fp8Rows
  Fp8Scaling scaling = {};

  MOEBENCH_HOST_DEVICE constexpr Fp8Row fp8_row() const { return {format, hidden}; }
  MOEBENCH_HOST_DEVICE constexpr int output_pitch() const { return format.fp8() ? fp8_row().wide_pitch() : 2 * hidden; }
};

// For one rank, or for an input that is summed already.
cudaError_t add_norm(const AddNormArgs& args, const Launch& launch);

enum class NormProtocol : std::uint8_t {
  low_latency,  // every rank sends all rows to all, as packets
  two_shot,     // each row is summed by one rank, which sends the new residual to all
};

struct NormWorkspace {
  NormProtocol protocol = NormProtocol::low_latency;
  int max_tokens = 0;
  int hidden = 0;
  Peers peers;  // of norm_workspace_bytes()
};
std::int64_t norm_workspace_bytes(NormProtocol protocol, int max_tokens, int hidden, int ranks);

cudaError_t allreduce_norm(const NormWorkspace& workspace, const AddNormArgs& args, const Launch& launch);

}  // namespace moebench::kernels
