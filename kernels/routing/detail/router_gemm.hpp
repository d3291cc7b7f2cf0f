// The router's GEMM for many tokens, and the layout of its workspace.
//
// Its output is so narrow that tiles alone would leave most of the GPU idle. So k is cut into parts too, each with an
// output of its own, and the router adds those as it reads them.
#pragma once

#include <algorithm>
#include <cstddef>

#include "kernels/routing/route.hpp"

namespace moebench::kernels {

// Up to so many tokens, the GEMM runs in the router's own launch (few_token_gemm.cuh).
constexpr int kMostFewTokens = 16;

// The workspace begins with that GEMM's products, which are zero between calls.
constexpr std::size_t few_token_product_bytes(int experts) {
  return sizeof(float) * RouteArgs::kMostProductParts * kMostFewTokens * round_up(experts + 1, 8);
}

constexpr int kRouterDepth = 64;  // of a stage
// Not taken from the GPU, so that all ranks add in the same order and choose the same experts.
constexpr int kRouterBlocks = 128;

// A block's part of the products.
struct RouterTile {
  int tokens;
  int columns;

  constexpr int count(const RouteArgs& args) const {
    return ceil_div(args.tokens, tokens) * ceil_div(args.product_pitch(), columns);
  }
  // For so many blocks in all.
  constexpr int parts(const RouteArgs& args, int blocks) const {
    constexpr int kLeastSteps = 4;
    return std::clamp(std::min(blocks / count(args), args.gemm.hidden / kRouterDepth / kLeastSteps), 1,
                      RouteArgs::kMostProductParts);
  }
};
constexpr RouterTile kLargestRouterTile{128, 256};

// Both set `args.product_parts`. The first takes rows of any alignment on any GPU.
cudaError_t launch_mma_router_gemm(RouteArgs& args, float* products, const Launch& launch);
cudaError_t launch_wgmma_router_gemm(RouteArgs& args, float* products, const Launch& launch);

// Enqueues `args.gemm`, and replaces it in `args` by its products.
cudaError_t multiply_router(RouteArgs& args, const Launch& launch);

}  // namespace moebench::kernels
