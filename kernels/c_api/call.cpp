#include "kernels/c_api/call.hpp"

#include <array>
#include <cstdio>

namespace moebench::c_api {
namespace {

thread_local std::array<char, 512> last_error{};

std::string cuda_message(cudaError_t error) {
  return std::string(cudaGetErrorName(error)) + ": " + cudaGetErrorString(error);
}

}  // namespace

void refuse(const std::string& reason) {
  throw std::invalid_argument(reason);
}

int in_range(const char* name, std::int64_t value, std::int64_t least, std::int64_t most) {
  if (value >= least && value <= most) return static_cast<int>(value);
  refuse(std::string(name) + " is " + std::to_string(value) + ", but must be " +
         (least == most ? "" : "from " + std::to_string(least) + " to ") + std::to_string(most));
}

void require_data(const char* name, const void* data, int alignment) {
  if (data == nullptr) refuse(std::string(name) + " is null");
  if (reinterpret_cast<std::uintptr_t>(data) % alignment != 0) {
    refuse(std::string(name) + " must be aligned to " + std::to_string(alignment) + " bytes");
  }
}

void* workspace_of(const mbk_workspace& workspace, std::size_t needed_bytes) {
  if (workspace.bytes < static_cast<std::int64_t>(needed_bytes)) {
    refuse("the workspace has " + std::to_string(workspace.bytes) + " bytes, but this call needs " +
           std::to_string(needed_bytes));
  }
  require_data("the workspace", workspace.data, 256);
  return workspace.data;
}

DType dtype_16_bit(const char* name) {
  return named<DType>("dtype", name, {{"bf16", DType::bf16}, {"fp16", DType::fp16}});
}

DType dtype_float(const char* what, const char* name) {
  return named<DType>(what, name, {{"bf16", DType::bf16}, {"fp16", DType::fp16}, {"fp32", DType::fp32}});
}

kernels::Launch launch_on(void* stream) {
  kernels::Launch launch;
  const cudaError_t error = kernels::describe_device(static_cast<cudaStream_t>(stream), &launch);
  if (error != cudaSuccess) throw std::runtime_error("the kernels cannot run on this device: " + cuda_message(error));
  return launch;
}

mbk_status fail(mbk_status status, const char* reason) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", reason);
  return status;
}

mbk_status status_of(cudaError_t error) {
  return error == cudaSuccess ? MBK_OK : fail(MBK_CUDA_ERROR, cuda_message(error).c_str());
}

}  // namespace moebench::c_api

int mbk_abi_version() {
  return MBK_ABI_VERSION;
}

const char* mbk_last_error() {
  return moebench::c_api::last_error.data();
}
