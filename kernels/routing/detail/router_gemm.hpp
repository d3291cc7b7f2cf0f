// The router's GEMM for many tokens, and the layout of its workspace.
#pragma once

#include <cstddef>

#include "kernels/routing/route.hpp"

namespace moebench::kernels {

// Up to so many tokens, the GEMM runs in the router's own launch (few_token_gemm.cuh).
constexpr int kMostFewTokens = 16;

// The workspace begins with that GEMM's products, which are zero between calls.
constexpr std::size_t few_token_product_bytes(int experts) {
  return sizeof(float) * RouteArgs::kMostProductParts * kMostFewTokens * round_up(experts + 1, 8);
}

// Enqueues `args.gemm`, and replaces it in `args` by its products.
cudaError_t multiply_router(RouteArgs& args, const Launch& launch);

}  // namespace moebench::kernels
