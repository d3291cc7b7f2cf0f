// The names by which users choose a weight format.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "kernels/common/weight_format.hpp"

namespace moebench {

using NamedFormat = std::pair<std::string_view, WeightFormat>;

constexpr std::array<NamedFormat, 12> kNamedFormats{{
    {"none", WeightFormat::none()},
    {"fp8-block", WeightFormat::fp8_block()},
    {"fp8-channel", WeightFormat::fp8_channel()},
    {"fp8-tensor", WeightFormat::fp8_tensor()},
    {"mxfp4", WeightFormat::mxfp4()},
    {"nvfp4", WeightFormat::nvfp4()},
    {"int4-g32", WeightFormat::int4(32, false)},
    {"int4-g64", WeightFormat::int4(64, false)},
    {"int4-g128", WeightFormat::int4(128, false)},
    {"int4z-g32", WeightFormat::int4(32, true)},
    {"int4z-g64", WeightFormat::int4(64, true)},
    {"int4z-g128", WeightFormat::int4(128, true)},
}};

}  // namespace moebench
