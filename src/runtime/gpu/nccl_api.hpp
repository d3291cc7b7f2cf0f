// NCCL's functions. The program is not linked with NCCL, so a function that is missing here is an undefined reference.
#pragma once

#include <nccl.h>

#include <string>

#include "runtime/shared_library.hpp"

namespace moebench {

inline const SharedLibrary& nccl_library() {
  static const SharedLibrary library("libnccl.so." + std::to_string(NCCL_MAJOR));
  return library;
}

MOEBENCH_IMPORT(nccl_library, ncclAllGather);
MOEBENCH_IMPORT(nccl_library, ncclAllReduce);
MOEBENCH_IMPORT(nccl_library, ncclBroadcast);
MOEBENCH_IMPORT(nccl_library, ncclCommAbort);
MOEBENCH_IMPORT(nccl_library, ncclCommDestroy);
MOEBENCH_IMPORT(nccl_library, ncclCommInitRank);
MOEBENCH_IMPORT(nccl_library, ncclCommSplit);
MOEBENCH_IMPORT(nccl_library, ncclGetErrorString);
MOEBENCH_IMPORT(nccl_library, ncclGetLastError);
MOEBENCH_IMPORT(nccl_library, ncclGetUniqueId);
MOEBENCH_IMPORT(nccl_library, ncclGetVersion);
MOEBENCH_IMPORT(nccl_library, ncclGroupEnd);
MOEBENCH_IMPORT(nccl_library, ncclGroupStart);
MOEBENCH_IMPORT(nccl_library, ncclRecv);
MOEBENCH_IMPORT(nccl_library, ncclReduceScatter);
MOEBENCH_IMPORT(nccl_library, ncclSend);
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)
MOEBENCH_IMPORT(nccl_library, ncclCommWindowDeregister);
MOEBENCH_IMPORT(nccl_library, ncclCommWindowRegister);
MOEBENCH_IMPORT(nccl_library, ncclMemAlloc);
MOEBENCH_IMPORT(nccl_library, ncclMemFree);
#endif
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 28, 0)
MOEBENCH_IMPORT(nccl_library, ncclAlltoAll);
#endif

}  // namespace moebench
