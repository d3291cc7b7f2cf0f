#include "kernels/routing/detail/router_gemm.hpp"

namespace moebench::kernels {

std::size_t router_workspace_bytes(int tokens, int experts) {
  const std::size_t one_part = static_cast<std::size_t>(tokens) * round_up(experts + 1, 8);
  const std::size_t all_blocks = std::size_t{kRouterBlocks} * kLargestRouterTile.tokens * kLargestRouterTile.columns;
  const std::size_t most_parts = std::min(RouteArgs::kMostProductParts * one_part, all_blocks);
  return few_token_product_bytes(experts) + sizeof(float) * std::max(one_part, most_parts);
}

cudaError_t multiply_router(RouteArgs& args, const Launch& launch) {
  const RouterGemm& gemm = args.gemm;
  float* products = static_cast<float*>(gemm.workspace) + few_token_product_bytes(args.experts) / sizeof(float);
  const bool wgmma = launch.allows_wgmma() && aligned_16(gemm.x, gemm.weights) && gemm.hidden % 8 == 0;
  const cudaError_t error = (wgmma ? launch_wgmma_router_gemm : launch_mma_router_gemm)(args, products, launch);
  args.products = products;
  args.gemm = {};
  return error;
}

}  // namespace moebench::kernels
