// The C API's router, which the layer takes too.
#pragma once

#include "kernels/c_api/call.hpp"
#include "kernels/routing/route.hpp"

namespace moebench::c_api {

kernels::RouteArgs route_args(const mbk_route_args& args);

}  // namespace moebench::c_api
