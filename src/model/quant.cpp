#include "model/quant.hpp"

#include <algorithm>
#include <stdexcept>

#include "kernels/common/format_names.hpp"
#include "support/text.hpp"

namespace moebench {

std::vector<std::string> quant_names() {
  std::vector<std::string> names;
  names.reserve(kNamedFormats.size());
  for (const NamedFormat& named : kNamedFormats) names.emplace_back(named.first);
  return names;
}

std::string quant_name(WeightFormat format) {
  const auto* found = std::ranges::find(kNamedFormats, format, &NamedFormat::second);
  if (found == kNamedFormats.end()) throw std::invalid_argument("a weight format has no name");
  return std::string(found->first);
}

WeightFormat parse_quant(std::string_view name) {
  const std::string known = match_name("weight format", name, quant_names());
  return std::ranges::find(kNamedFormats, known, &NamedFormat::first)->second;
}

Flag quant_flag(const std::vector<std::string>& taken) {
  return {"--quant", "LIST", "The format of the experts' weights (default none): " + join(taken, ", "), true};
}

std::vector<WeightFormat> quants_from(const Arguments& arguments, const std::vector<std::string>& taken) {
  std::vector<WeightFormat> formats;
  for (const std::string& name : arguments.choices("--quant", quant_names(), {"none"})) {
    if (std::ranges::count(taken, name) == 0) {
      throw InputError("this command cannot run --quant {}; it runs {}", name, join(taken, ", "));
    }
    formats.push_back(parse_quant(name));
  }
  return formats;
}

}  // namespace moebench
