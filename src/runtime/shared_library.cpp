#include "runtime/shared_library.hpp"

#include <dlfcn.h>

#include <utility>

#include "support/error.hpp"

namespace moebench {

SharedLibrary::SharedLibrary(std::string file_name)
    : file_name_(std::move(file_name)), handle_(dlopen(file_name_.c_str(), RTLD_LAZY | RTLD_GLOBAL)) {
  if (handle_ != nullptr) return;
  throw RunError("cannot load {} ({}); install it, or add its folder to LD_LIBRARY_PATH", file_name_, dlerror());
}

bool SharedLibrary::has(const char* name) const {
  return dlsym(handle_, name) != nullptr;
}

void* SharedLibrary::function(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr)
    throw RunError("{} has no {}: it is older than the one that moebench was built with", file_name_, name);
  return address;
}

}  // namespace moebench
