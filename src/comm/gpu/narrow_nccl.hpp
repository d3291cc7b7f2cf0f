// An NCCL communicator that can run beside a GEMM.
#pragma once

#include <memory>

#include "runtime/gpu/gpu.hpp"

namespace moebench {

// What a GEMM leaves free for the work that moves data beside it. NCCL's kernels need room, and so does a copy that the
// driver runs as a kernel, as it always does between ranks on one GPU.
int sms_beside_gemm(const Gpu& gpu, bool for_nccl);

void end_narrow_nccl(ncclComm_t communicator);
using NarrowNccl = std::unique_ptr<ncclComm, DestroyWith<end_narrow_nccl>>;

// Collective. Its kernels fit into any sms_beside_gemm multiprocessors; NCCL's usual clusters need several in one GPC.
NarrowNccl narrow_nccl(Gpu& gpu, Gpu::Group group);

}  // namespace moebench
