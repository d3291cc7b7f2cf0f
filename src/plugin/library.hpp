// Loads a plug-in, and checks what it declares.
#pragma once

#include <moebench/plugin.h>

#include <cstddef>
#include <string>
#include <vector>

#include "results/record.hpp"
#include "support/arguments.hpp"

namespace moebench {

Flag plugin_flag();
// The operators that plug-ins can compute.
const std::vector<std::string>& plugin_ops();

// Runs a Python file and returns its plug-in, or else null with the cause in `message`.
using PythonLoader = const MoebenchPlugin* (*)(const char* path, char* message, std::size_t size);

struct PluginSource {
  std::string name;  // the path of a shared library or a Python file, unless there is an entry
  const MoebenchPlugin* (*entry)() = nullptr;  // of a plug-in that is in memory already
  PythonLoader load_python = nullptr;          // null unless Python has started the program
};

struct DeclaredVariant {
  MoebenchVariant functions;
  std::string name;
  std::vector<std::string> ops;
  std::string origin;  // "plug-in 'a.so'"
  Fields details;      // that name its plug-in
};

// Throws an InputError that names the cause. A library is never unloaded.
std::vector<DeclaredVariant> load_plugin(const PluginSource& source);

}  // namespace moebench
