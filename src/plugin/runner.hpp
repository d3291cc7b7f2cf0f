// A plug-in's variant as a Runner.
#pragma once

#include <memory>
#include <string>

#include "plugin/library.hpp"
#include "plugin/port.hpp"

namespace moebench {

// What is known of a variant and a case once its plan has accepted it.
struct PluginPlan {
  DeclaredVariant variant;
  std::string op;
  Fields params;
  std::shared_ptr<const PluginPort> port;
  PluginTerms terms;
  std::string note;
};

// Collective.
std::unique_ptr<Runner> prepare_plugin(const PluginPlan& plan, Device& device, Problem& problem, int sets);

}  // namespace moebench
