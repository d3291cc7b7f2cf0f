// Loads a plug-in, and checks what it declares.
#pragma once

#include <moebench/plugin.h>

#include <string>
#include <vector>

#include "results/record.hpp"
#include "support/arguments.hpp"

namespace moebench {

Flag plugin_flag();
// The operators that plug-ins can compute.
const std::vector<std::string>& plugin_ops();

struct PluginSource {
  std::string name;                            // the path of a shared library, unless there is an entry
  const MoebenchPlugin* (*entry)() = nullptr;  // of a plug-in that is in memory already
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

// Whether --variant would take the two for one.
bool same_variant_name(const std::string& a, const std::string& b);

}  // namespace moebench
