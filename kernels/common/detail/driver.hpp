// Functions of the CUDA driver, found through the runtime so that a program starts where no driver is installed.
#pragma once

#include <cuda_runtime_api.h>

namespace moebench::kernels {

// Null if the driver lacks it. `version` is one of CUDA that has it.
template <typename Function>
Function* driver_function(const char* name, [[maybe_unused]] unsigned version = 12000) {
  void* address = nullptr;
  cudaDriverEntryPointQueryResult found = cudaDriverEntryPointSymbolNotFound;
#if CUDART_VERSION >= 12050
  const cudaError_t error = cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, &found);
#else
  const cudaError_t error = cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, &found);
#endif
  return error == cudaSuccess && found == cudaDriverEntryPointSuccess ? reinterpret_cast<Function*>(address) : nullptr;
}

}  // namespace moebench::kernels
