// An NCCL communicator, and buffers registered with it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kernels/common/dtype.hpp"
#include "runtime/communicator.hpp"
#include "runtime/gpu/nccl_api.hpp"

namespace moebench {

void check_nccl(ncclResult_t result, const char* what);
ncclDataType_t nccl_type(DType type);
int nccl_version();  // 22803 for 2.28.3
// Slices of `bytes` lie packed in rank order on both sides.
ncclResult_t nccl_all_to_all(const void* from, void* to, std::int64_t bytes, int ranks, ncclComm_t communicator,
                             cudaStream_t stream);

class Nccl {
 public:
  explicit Nccl(const Communicator& ranks);  // collective
  ~Nccl();
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;

  ncclComm_t handle() const { return handle_; }

 private:
  ncclComm_t handle_ = nullptr;
};

// Memory from NCCL's allocator, registered as a symmetric window. Made and destroyed collectively.
class NcclWindow {
 public:
  static bool available();
  // Why `peer` cannot work with this library; empty if it can.
  static std::string why_no_peer_pointers();

  // `ranks` are those of the communicator. If one is out of memory, all throw OutOfMemory.
  NcclWindow(const Communicator& ranks, ncclComm_t communicator, std::int64_t bytes);
  ~NcclWindow();
  NcclWindow(const NcclWindow&) = delete;
  NcclWindow& operator=(const NcclWindow&) = delete;

  void* data() const { return data_; }
  // Whether NCCL made a symmetric window of it: it accepts the call also where it cannot. NCCL 2.27 does not tell.
  std::optional<bool> symmetric() const;
  // That rank's copy as mapped into this process; null where NCCL has not mapped it.
  void* peer(int rank) const;

 private:
  ncclComm_t communicator_;
  void* data_ = nullptr;
  void* window_ = nullptr;
};

}  // namespace moebench
