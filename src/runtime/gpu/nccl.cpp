#include "runtime/gpu/nccl.hpp"

#include <exception>

#include "runtime/device.hpp"
#include "runtime/gpu/cuda.hpp"
#include "runtime/watchdog.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

// Newer than the headers that a build may have, so it is found by name.
constexpr const char* kGetPeerPointer = "ncclGetPeerDevicePointer";

}  // namespace

void check_nccl(ncclResult_t result, const char* what) {
  if (result == ncclSuccess) return;
  throw RunError("{} failed: {}. {}", what, ncclGetErrorString(result), ncclGetLastError(nullptr));
}

ncclDataType_t nccl_type(DType type) {
  switch (type) {
    case DType::bf16:
      return ncclBfloat16;
    case DType::fp16:
      return ncclFloat16;
    case DType::fp32:
      return ncclFloat32;
    case DType::fp8:
      return ncclUint8;  // moved, never added
    case DType::int32:
      return ncclInt32;
    case DType::int64:
      break;
  }
  return ncclInt64;
}

int nccl_version() {
  int version = 0;
  check_nccl(ncclGetVersion(&version), "ncclGetVersion");
  return version;
}

ncclResult_t nccl_all_to_all(const void* from, void* to, std::int64_t bytes, int ranks, ncclComm_t communicator,
                             cudaStream_t stream) {
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 28, 0)
  static const bool built_in = nccl_library().has("ncclAlltoAll");
  if (built_in) return ncclAlltoAll(from, to, bytes, ncclInt8, communicator, stream);
#endif
  check_nccl(ncclGroupStart(), "ncclGroupStart");
  for (int rank = 0; rank < ranks; ++rank) {
    check_nccl(
        ncclSend(static_cast<const std::byte*>(from) + rank * bytes, bytes, ncclInt8, rank, communicator, stream),
        "ncclSend");
    check_nccl(ncclRecv(static_cast<std::byte*>(to) + rank * bytes, bytes, ncclInt8, rank, communicator, stream),
               "ncclRecv");
  }
  return ncclGroupEnd();
}

Nccl::Nccl(const Communicator& ranks) {
  ncclUniqueId id{};
  if (ranks.rank() == 0) check_nccl(ncclGetUniqueId(&id), "ncclGetUniqueId");
  id = ranks.all_gather(id).front();
  const Waiting waiting("ncclCommInitRank");
  check_nccl(ncclCommInitRank(&handle_, ranks.size(), id, ranks.rank()), "ncclCommInitRank");
}

Nccl::~Nccl() {
  const Waiting waiting("ncclCommDestroy");
  if (std::uncaught_exceptions() > 0) {
    ncclCommAbort(handle_);
  } else {
    ncclCommDestroy(handle_);
  }
}

std::optional<bool> NcclWindow::symmetric() const {
  if (window_ == nullptr) return false;
  if (nccl_version() >= NCCL_VERSION(2, 30, 0)) return true;
  if (nccl_version() < NCCL_VERSION(2, 28, 0)) return std::nullopt;
  // A true window's handle points into the GPU's memory. In its place NCCL 2.28 may return that of a local
  // registration.
  cudaPointerAttributes handle{};
  check_cuda(cudaPointerGetAttributes(&handle, window_), "cudaPointerGetAttributes");
  return handle.type == cudaMemoryTypeDevice;
}

std::string NcclWindow::why_no_peer_pointers() {
  if (!available()) return "it needs windows, and moebench runs with or was built with an NCCL older than 2.27";
  if (nccl_library().has(kGetPeerPointer)) return "";
  return fmt::format("NCCL 2.{} has no {}; put the folder of NCCL 2.30 or later first in LD_LIBRARY_PATH",
                     nccl_version() / 100 % 100, kGetPeerPointer);
}

void* NcclWindow::peer(int rank) const {
  using GetPeerPointer = ncclResult_t (*)(void* window, std::size_t offset, int rank, void** pointer);
  static const auto get = reinterpret_cast<GetPeerPointer>(nccl_library().function(kGetPeerPointer));
  void* pointer = nullptr;
  return symmetric().value_or(false) && get(window_, 0, rank, &pointer) == ncclSuccess ? pointer : nullptr;
}

#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 27, 0)

bool NcclWindow::available() {
  return nccl_version() >= NCCL_VERSION(2, 27, 0);
}

NcclWindow::NcclWindow(const Communicator& ranks, ncclComm_t communicator, std::int64_t bytes)
    : communicator_(communicator) {
  const bool allocated = ncclMemAlloc(&data_, bytes) == ncclSuccess;
  const std::string failure =
      ranks.first_message(allocated ? "" : std::string("ncclMemAlloc: ") + ncclGetLastError(nullptr));
  if (!failure.empty()) {
    cudaGetLastError();
    if (allocated) ncclMemFree(data_);
    throw OutOfMemory("no GPU memory for a window of {} ({})", format_bytes(static_cast<double>(bytes)), failure);
  }
  const Waiting waiting("ncclCommWindowRegister");
  ncclWindow_t window = nullptr;
  const ncclResult_t result = ncclCommWindowRegister(communicator, data_, bytes, &window, NCCL_WIN_COLL_SYMMETRIC);
  if (result != ncclSuccess) ncclMemFree(data_);
  check_nccl(result, "ncclCommWindowRegister");
  window_ = window;
}

NcclWindow::~NcclWindow() {
  const Waiting waiting("ncclCommWindowDeregister");
  if (window_ != nullptr) ncclCommWindowDeregister(communicator_, static_cast<ncclWindow_t>(window_));
  ncclMemFree(data_);
}

#else

bool NcclWindow::available() {
  return false;
}

NcclWindow::NcclWindow(const Communicator& /*ranks*/, ncclComm_t communicator, std::int64_t /*bytes*/)
    : communicator_(communicator) {
  throw RunError("windows need NCCL 2.27 or later");
}

NcclWindow::~NcclWindow() = default;

#endif

}  // namespace moebench
