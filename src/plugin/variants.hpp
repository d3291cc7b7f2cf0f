// The variants that plug-ins add to a case.
#pragma once

#include <vector>

#include "harness/plan.hpp"
#include "plugin/library.hpp"

namespace moebench {

// Loads the plug-ins. This and its result throw an InputError for a bad one, and for a name that is taken.
AddVariants plugin_variants(const std::vector<PluginSource>& sources);

}  // namespace moebench
