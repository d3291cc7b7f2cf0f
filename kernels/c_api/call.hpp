// What all functions of the C API share: checks that throw, and the boundary that turns those into a status.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "kernels/c_api/moebench_c.h"
#include "kernels/common/dtype.hpp"
#include "kernels/common/launch.hpp"

namespace moebench::c_api {

constexpr int kMostWidth = 1 << 24;  // so that the bytes of a row, or of two, fit an int
constexpr int kMostRows = 1 << 30;
constexpr int kMostChoices = 32;

[[noreturn]] void refuse(const std::string& reason);
inline void require(bool holds, const char* reason) {
  if (!holds) refuse(reason);
}

int in_range(const char* name, std::int64_t value, std::int64_t least, std::int64_t most);
// Refuses null, and an address that `alignment` does not divide.
void require_data(const char* name, const void* data, int alignment = 1);
void* workspace_of(const mbk_workspace& workspace, std::size_t needed_bytes);

template <typename Value, typename Choices = std::initializer_list<std::pair<std::string_view, Value>>>
Value named(const char* what, const char* name, const Choices& choices) {
  const std::string_view wanted = name != nullptr ? name : "";
  for (const auto& [own, value] : choices) {
    if (own == wanted) return value;
  }
  std::string all;
  for (const auto& choice : choices) all.append(all.empty() ? "" : ", ").append(choice.first);
  refuse(std::string(what) + " is '" + std::string(wanted) + "', but must be one of " + all);
}

DType dtype_16_bit(const char* name);
DType dtype_float(const char* what, const char* name);

// Call it after the checks, so that those need no GPU.
kernels::Launch launch_on(void* stream);

mbk_status fail(mbk_status status, const char* reason) noexcept;
mbk_status status_of(cudaError_t error);

// `body` takes the struct, and returns what the kernels did.
template <typename Args, typename Body>
mbk_status guarded(const Args* args, Body&& body) noexcept {
  try {
    require(args != nullptr, "the struct of arguments is null");
    return status_of(body(*args));
  } catch (const std::invalid_argument& refusal) {
    return fail(MBK_BAD_ARGUMENT, refusal.what());
  } catch (const std::exception& error) {
    return fail(MBK_CUDA_ERROR, error.what());
  }
}

template <typename Args, typename Size>
mbk_status measured(const Args* args, std::int64_t* bytes, Size&& size) noexcept {
  return guarded(args, [&](const Args& given) {
    require_data("bytes", bytes);
    *bytes = static_cast<std::int64_t>(size(given));
    return cudaSuccess;
  });
}

}  // namespace moebench::c_api
