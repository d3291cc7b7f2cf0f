#include "plugin/variants.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "plugin/call.hpp"
#include "plugin/runner.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

// As records show them, from the lowest bit on.
constexpr std::array kNeedNames{"eager", "ids", "fixed-routing", "fresh-input"};
constexpr std::array kRoundingNames{"partial-sums", "weights", "own-cast", "no-cast"};
constexpr std::uint32_t kNeedsOfAnyCase =
    MOEBENCH_NEEDS_EAGER | MOEBENCH_NEEDS_FIXED_ROUTING | MOEBENCH_NEEDS_FRESH_INPUT;

template <std::size_t kCount>
void add_bits(Fields& details, const char* key, std::uint32_t bits, const std::array<const char*, kCount>& names) {
  std::vector<std::string> set;
  for (std::size_t bit = 0; bit < kCount; ++bit) {
    if ((bits >> bit & 1U) != 0) set.emplace_back(names[bit]);
  }
  if (!set.empty()) details.emplace_back(key, join(set, " "));
}

void check_answers(const MoebenchCase& c) {
  if (c.needs >> kNeedNames.size() != 0) throw RunError("the plug-in's plan set unknown needs: {:#x}", c.needs);
  if (c.roundings >> kRoundingNames.size() != 0) {
    throw RunError("the plug-in's plan set unknown roundings: {:#x}", c.roundings);
  }
  if (c.memory_bytes < 0 || c.set_memory_bytes < 0) throw RunError("the plug-in's plan set a negative number of bytes");
}

// Runs the variant's plan, and takes its answers into `plan` and `variant`.
void ask_for_plan(const Request& request, const Case& open, PluginPlan& plan, Variant& variant) {
  const PluginPort& port = *plan.port;
  PluginCase asked(plan.variant.functions, plan.op, plan.params, request.ranks(), request.gpu);
  asked.call("plan", plan.variant.functions.plan, true);
  const MoebenchCase& c = asked.c;
  check_answers(c);
  plan.terms = {c.needs & (port.terms.needs | kNeedsOfAnyCase), c.roundings & port.terms.roundings};
  plan.note = text_in(c.note, sizeof c.note);
  if (const SkipReason reason = port.unsupported ? port.unsupported(plan.terms) : std::nullopt) {
    throw Declined("{}", *reason);
  }
  variant.needs_host = (plan.terms.needs & MOEBENCH_NEEDS_EAGER) != 0;
  variant.bakes_routing = (plan.terms.needs & MOEBENCH_NEEDS_FIXED_ROUTING) != 0;
  variant.spoils_input = (plan.terms.needs & MOEBENCH_NEEDS_FRESH_INPUT) != 0;
  variant.memory_bytes = port.fixed_bytes + static_cast<double>(c.memory_bytes);
  variant.set_bytes = open.set_bytes + static_cast<double>(c.set_memory_bytes);
  add_bits(variant.details, "plugin_needs", plan.terms.needs, kNeedNames);
  add_bits(variant.details, "plugin_roundings", plan.terms.roundings, kRoundingNames);
}

// Ranks whose plans differ would make different calls.
SkipReason agree_on_plan(const Communicator& ranks, const std::exception_ptr& refusal, const std::string& answers) {
  const std::vector<std::string> all = ranks.all_gather(refusal ? std::string() : answers);
  if (refusal) std::rethrow_exception(refusal);
  const auto other = std::ranges::find_if(all, [&](const std::string& own) { return own != all.front(); });
  if (other != all.end() && std::ranges::count(all, "") == 0) {
    throw RunError("the plug-in's plan answers differently on ranks 0 and {}", other - all.begin());
  }
  return std::nullopt;
}

Variant variant_of(const DeclaredVariant& declared, const Request& request, const Case& open) {
  PluginPlan plan{declared, open.op, open.params, open.port};
  for (const auto& param : open.port->params) {
    if (find_field(plan.params, param.first) == nullptr) plan.params.push_back(param);
  }
  Variant variant{.name = declared.name, .role = Role::baseline, .foreign = true, .details = declared.details};
  std::exception_ptr refusal;
  try {
    ask_for_plan(request, open, plan, variant);
  } catch (const RunError&) {
    refusal = std::current_exception();
  }
  const std::string answers =
      fmt::format("{} {} {} {}", plan.terms.needs, plan.terms.roundings, variant.memory_bytes, variant.set_bytes);
  variant.unsupported = [refusal, answers](Device& device) {
    return agree_on_plan(device.world().all(), refusal, answers);
  };
  variant.prepare_foreign = std::bind_front(prepare_plugin, plan);
  return variant;
}

void add_to_case(const std::vector<DeclaredVariant>& all, const Request& request, Case& open) {
  if (!open.port) return;
  for (const DeclaredVariant& declared : all) {
    if (std::ranges::count(declared.ops, open.op) == 0) continue;
    for (const Variant& earlier : open.variants) {
      if (canonical_name(earlier.name) != canonical_name(declared.name)) continue;
      throw InputError("{}: {} has a variant named {} already, {}", declared.origin, open.op, earlier.name,
                       earlier.foreign ? "from a plug-in" : "of moebench's own");
    }
    open.variants.push_back(variant_of(declared, request, open));
  }
}

}  // namespace

AddVariants plugin_variants(const std::vector<PluginSource>& sources) {
  std::vector<DeclaredVariant> all;
  for (const PluginSource& source : sources) {
    for (DeclaredVariant& variant : load_plugin(source)) all.push_back(std::move(variant));
  }
  return [all](const Request& request, Case& open) { add_to_case(all, request, open); };
}

}  // namespace moebench
