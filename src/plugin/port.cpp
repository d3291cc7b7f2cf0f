#include "plugin/port.hpp"

#include <utility>

#include "support/text.hpp"

namespace moebench {

Tensor PluginData::add(const std::string& name, const Tensor& tensor, TensorShape shape, std::string type) {
  if (shape.empty()) shape = {tensor.rows(), tensor.columns()};
  if (type.empty()) type = tensor.type() == DType::fp8 ? "e4m3" : dtype_name(tensor.type());
  tensors.push_back({name, tensor, std::move(shape), std::move(type)});
  return tensor;
}

void PluginData::add_input(const std::string& name, const Tensor& of_problem, TensorShape shape) {
  constexpr std::uintptr_t kAlignment = 256;
  if (of_problem.data() == nullptr) return;
  const DType type = of_problem.type();
  const auto misalign = reinterpret_cast<std::uintptr_t>(of_problem.data()) % kAlignment / size_of(type);
  Tensor own(device, type, of_problem.rows(), of_problem.columns(), of_problem.sets(), static_cast<int>(misalign));
  add(name, own, std::move(shape));
  refreshes.emplace_back([on = &device, own, of_problem]() mutable {
    on->copy(own.data(), of_problem.data(), own.bytes());
    own.replicate();
  });
}

Tensor PluginData::add_output(const std::string& name, const Tensor& own, TensorShape shape) {
  refreshes.emplace_back([output = own]() mutable { output.poison(); });
  return add(name, own, std::move(shape));
}

}  // namespace moebench
