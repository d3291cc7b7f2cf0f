// A library that is loaded when it is first needed, so that the program starts on a host that lacks it.
#pragma once

#include <string>

namespace moebench {

class SharedLibrary {
 public:
  // Searches where the loader would. Throws a RunError if the library cannot be loaded. It is never unloaded.
  explicit SharedLibrary(std::string file_name);

  // Throws a RunError if the library has no such function, as an older version may.
  void* function(const char* name) const;
  bool has(const char* name) const;

 private:
  std::string file_name_;
  void* handle_;
};

template <typename Function>
struct Imported;

template <typename Result, typename... Parameters>
struct Imported<Result(Parameters...)> {
  template <void* (*kFind)()>
  static Result call(Parameters... parameters) {
    static const auto function = reinterpret_cast<Result (*)(Parameters...)>(kFind());
    return function(parameters...);
  }
};

}  // namespace moebench

// Within the current namespace, hides the global function `name` behind a call into the SharedLibrary that `library()`
// returns. Callers use the name and the types of the library's own header.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared
#define MOEBENCH_IMPORT(library, name) \
  inline void* find_##name() {         \
    return library().function(#name);  \
  }                                    \
  inline constexpr auto name = Imported<decltype(::name)>::call<find_##name>
// NOLINTEND(bugprone-macro-parentheses)
