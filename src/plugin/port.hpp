// What a benchmark shows plug-ins of a case: its params, and its data as named tensors in a plain layout.
// docs/plugins.md lists them, and plug-ins rely on both names and layouts.
#pragma once

#include <moebench/plugin.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "harness/benchmark.hpp"
#include "runtime/tensor.hpp"

namespace moebench {

// What a variant's plan has answered, as far as it applies to the case.
struct PluginTerms {
  std::uint32_t needs = 0;
  std::uint32_t roundings = 0;

  bool rounds(std::uint32_t bit) const { return (roundings & bit) != 0; }
};

using TensorShape = std::vector<std::int64_t>;

struct PlainTensor {
  std::string name;
  Tensor tensor;
  TensorShape shape;
  std::string type;  // as MoebenchTensor names it
};

// One variant's tensors. It has inputs and weights of its own, so that nothing it does to them harms another variant.
class PluginData {
 public:
  PluginData(Device& on, int set_count) : device(on), sets(set_count) {}

  // An empty `shape` is the tensor's rows and columns, and an empty `type` its own.
  Tensor add(const std::string& name, const Tensor& tensor, TensorShape shape = {}, std::string type = {});
  // A copy of the problem's input, as far off alignment, that follows its changes. Nothing if that is not allocated.
  void add_input(const std::string& name, const Tensor& of_problem, TensorShape shape = {});
  // An input that `values` gives anew before each verification.
  template <typename Values>
  void add_input(const std::string& name, DType type, std::int64_t rows, std::int64_t columns, Values values) {
    Tensor own = add(name, Tensor(device, type, rows, columns, sets));
    refreshes.emplace_back([own, values]() mutable { own.upload(values()); });
  }
  // One that the problem does not have, and so does not poison.
  Tensor add_output(const std::string& name, const Tensor& own, TensorShape shape = {});

  Device& device;
  const int sets;
  std::vector<PlainTensor> tensors;
  Fields params;                                 // of this rank
  std::vector<std::function<void()>> refreshes;  // before prepare and before each verification
  // For an operator that needs an untimed dispatch first: makes its inputs from that dispatch's outputs.
  std::function<void()> answer;
  std::function<Verdict(int set)> verify;  // the problem's own check, unless it is set
};

struct PluginPort {
  Fields params;  // beyond the case's, and the same on all ranks
  // The bits of `needs` and `roundings` that mean something here, beside those that always do.
  PluginTerms terms;
  double fixed_bytes = 0;  // that `bind` allocates beyond the case's bytes for each set
  // Why no plug-in with these terms can run the case. May be empty.
  std::function<SkipReason(const PluginTerms&)> unsupported;
  std::function<void(Problem&, const PluginTerms&, PluginData&)> bind;
};

// Adapts a function of the benchmark's own Problem type for PluginPort::bind.
template <typename OwnProblem>
auto bind_with(void (*bind)(OwnProblem&, const PluginTerms&, PluginData&)) {
  return [bind](Problem& problem, const PluginTerms& terms, PluginData& data) {
    bind(dynamic_cast<OwnProblem&>(problem), terms, data);
  };
}

}  // namespace moebench
