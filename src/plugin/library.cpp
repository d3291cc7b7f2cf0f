#include "plugin/library.hpp"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <filesystem>
#include <functional>

#include "harness/same_work.hpp"
#include "input/file.hpp"
#include "plugin/call.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

using PluginEntry = std::function<const MoebenchPlugin*()>;

// The loader would map the missing part, and the process would die of SIGBUS. A library ends with its section headers.
void refuse_cut_off(const std::string& bytes, const std::string& origin) {
  Elf64_Ehdr header{};
  if (bytes.size() < sizeof header || !bytes.starts_with(ELFMAG) || bytes[EI_CLASS] != ELFCLASS64) return;
  std::memcpy(&header, bytes.data(), sizeof header);
  const std::uint64_t whole = header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize;
  if (bytes.size() < whole) throw InputError("{} is cut off: it has {} of {} bytes", origin, bytes.size(), whole);
}

// A path without a slash would make the loader search for another file of that name.
PluginEntry entry_in_file(const std::string& path, const std::string& origin) {
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw InputError("cannot load {}: {}", origin, dlerror());
  void* entry = dlsym(library, "moebench_plugin");
  if (entry == nullptr) {
    throw InputError("{} does not export the function moebench_plugin; define it after including moebench/plugin.h",
                     origin);
  }
  return reinterpret_cast<decltype(&moebench_plugin)>(entry);
}

PluginEntry entry_in_python(const PluginSource& source, const std::string& origin) {
  if (source.load_python == nullptr) {
    throw InputError("{} is a Python file; start the job with 'python -m moebench' in place of 'moebench'", origin);
  }
  std::array<char, sizeof MoebenchCase::message> message{};
  const MoebenchPlugin* plugin = source.load_python(source.name.c_str(), message.data(), message.size());
  if (plugin == nullptr) throw InputError("cannot load {}: {}", origin, text_in(message.data(), message.size()));
  return [plugin] { return plugin; };
}

// A name becomes part of ids, patterns and lists of names.
std::string checked_name(const char* name) {
  constexpr std::size_t kLongest = 48;
  std::string text = name == nullptr ? "" : name;
  const auto plain = [](unsigned char c) { return c < 128 && std::isalnum(c) != 0; };
  const auto allowed = [&](char c) { return plain(c) || std::string_view("._+-").find(c) != std::string_view::npos; };
  if (text.empty() || text.size() > kLongest || !plain(text.front()) || !std::ranges::all_of(text, allowed)) {
    throw InputError(
        "'{}' is no name for a variant: take up to {} letters, digits and . _ + -, with a letter or digit first",
        excerpt(text), kLongest);
  }
  return text;
}

DeclaredVariant checked_variant(const MoebenchVariant& functions) {
  DeclaredVariant variant{functions, checked_name(functions.name)};
  if (functions.enqueue == nullptr) throw InputError("its variant {} has no enqueue", variant.name);
  if (functions.ops == nullptr || trimmed(functions.ops).empty()) {
    throw InputError("its variant {} names no ops; choose from: {}", variant.name, join(plugin_ops(), ", "));
  }
  for (const std::string& op : split(functions.ops, ',')) {
    variant.ops.push_back(match_name("op", trimmed(op), plugin_ops()));
    if (functions.dispatch == nullptr && (variant.ops.back() == "combine" || variant.ops.back() == "round_trip")) {
      throw InputError("its variant {} needs the function dispatch for {}", variant.name, variant.ops.back());
    }
  }
  return variant;
}

std::vector<DeclaredVariant> declared_by(const PluginEntry& entry) {
  const MoebenchPlugin* plugin = nullptr;
  if (const auto thrown = run_foreign([&] { plugin = entry(); })) throw InputError("moebench_plugin {}", *thrown);
  if (plugin == nullptr) throw InputError("moebench_plugin returned NULL");
  if (plugin->abi != MOEBENCH_PLUGIN_ABI) {
    throw InputError("it has ABI version {}, and this moebench has {}; build it against this moebench's header",
                     plugin->abi, MOEBENCH_PLUGIN_ABI);
  }
  if (plugin->variant_count < 1 || plugin->variants == nullptr) throw InputError("it has no variants");
  std::vector<DeclaredVariant> variants;
  for (int i = 0; i < plugin->variant_count; ++i) variants.push_back(checked_variant(plugin->variants[i]));
  return variants;
}

}  // namespace

Flag plugin_flag() {
  return {"--plugin", "FILE", "Also verify and time the variants of this shared library or Python file; may repeat",
          true};
}

const std::vector<std::string>& plugin_ops() {
  static const std::vector<std::string> ops = split(
      "layer gemm1 gemm2 ag_gemm gemm_rs allreduce allreduce_norm reduce_scatter all_gather all_to_all dispatch "
      "combine round_trip gather scatter_add scatter_add_dense gather_scale gather_scale_quant index_shuffling "
      "combine_shuffling split_shuffling",
      ' ');
  return ops;
}

std::vector<DeclaredVariant> load_plugin(const PluginSource& source) {
  constexpr const char* kWhat = "plug-in";
  const std::string origin = file_origin(source.name, kWhat);
  Fields details{{"plugin", printable(std::filesystem::path(source.name).filename().string())}};
  PluginEntry entry = source.entry;
  if (entry == nullptr) {
    const std::string bytes = read_file_bytes(source.name, kWhat, kMaxDataBytes);
    refuse_cut_off(bytes, origin);
    details.emplace_back("plugin_checksum", checksum(bytes));
    const ForeignCall call;  // of a library's constructors, or of a Python file's imports
    entry = source.name.ends_with(".py") ? entry_in_python(source, origin) : entry_in_file(source.name, origin);
  }
  try {
    std::vector<DeclaredVariant> variants = declared_by(entry);
    for (DeclaredVariant& variant : variants) {
      variant.origin = origin;
      variant.details = details;
    }
    return variants;
  } catch (const InputError& error) {
    throw InputError("{}: {}", origin, error.what());
  }
}

}  // namespace moebench
