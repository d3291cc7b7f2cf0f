#include "kernels/gemm/detail/tensor_map.hpp"

#include <array>

#include "kernels/common/detail/driver.hpp"
#include "kernels/quantize/packed_weights.hpp"

namespace moebench::kernels {
namespace {

struct Matrices {
  const void* data;
  int count;
  int rows;
  int columns;  // in words
  std::int64_t pitch;
  std::int64_t matrix_pitch = pitch * rows;
};

struct Box {
  int rows;
  int columns = kWgmmaDepth;
  bool packed = false;  // words of four bytes as they lie; else words of two, swizzled
};

// What lies outside a matrix reads as zero.
cudaError_t describe(const Matrices& matrices, const Box& box, CUtensorMap* map) {
  static auto* const encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  if (encode == nullptr) return cudaErrorNotSupported;
  const std::array<cuuint64_t, 3> sizes{static_cast<cuuint64_t>(matrices.columns),
                                        static_cast<cuuint64_t>(matrices.rows),
                                        static_cast<cuuint64_t>(matrices.count)};
  const std::array<cuuint64_t, 2> strides{static_cast<cuuint64_t>(matrices.pitch),
                                          static_cast<cuuint64_t>(matrices.matrix_pitch)};
  const std::array<cuuint32_t, 3> sides{static_cast<cuuint32_t>(box.columns), static_cast<cuuint32_t>(box.rows), 1};
  const std::array<cuuint32_t, 3> dense{1, 1, 1};
  const CUresult result =
      encode(map, box.packed ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : CU_TENSOR_MAP_DATA_TYPE_UINT16, 3,
             const_cast<void*>(matrices.data), sizes.data(), strides.data(), sides.data(), dense.data(),
             CU_TENSOR_MAP_INTERLEAVE_NONE, box.packed ? CU_TENSOR_MAP_SWIZZLE_NONE : CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t describe_a(const GemmPlan& plan, int box_rows, CUtensorMap* map) {
  const GroupedGemmArgs& args = plan.args;
  if (args.a_rows != RowOf::sorted) return cudaSuccess;
  return describe({args.a, 1, args.shape.rows, plan.row_bytes / 2, args.a_pitch}, {box_rows}, map);
}

}  // namespace

cudaError_t describe_matrix(const void* data, int rows, int columns, int box_rows, CUtensorMap* map) {
  return describe({data, 1, rows, columns, std::int64_t{2} * columns}, {box_rows}, map);
}

cudaError_t describe_operands(const GemmPlan& plan, CUtensorMap* weights, CUtensorMap* a) {
  const GroupedGemmArgs& args = plan.args;
  const GemmShape& shape = args.shape;
  const int columns = shape.weight_columns();
  const cudaError_t error = shape.order == WeightOrder::nk
                                ? describe({args.weights, shape.experts, columns, plan.row_bytes / 2, plan.row_bytes},
                                           {plan.tactic.width / 2}, weights)
                                : describe({args.weights, shape.experts, shape.k, columns, std::int64_t{2} * columns},
                                           {kWgmmaDepth}, weights);
  return error == cudaSuccess ? describe_a(plan, kGemmTileRows / 2, a) : error;
}

cudaError_t describe_packed_operands(const GemmPlan& plan, CUtensorMap* weights, CUtensorMap* scales, CUtensorMap* a) {
  const GroupedGemmArgs& args = plan.args;
  const PackedWeights layout{args.shape};
  // A panel is a row of `count` pieces, and a box has a step's pieces of a tile's panels.
  const auto describe_panels = [&](const void* data, int count, int piece_bytes, std::int64_t expert_bytes,
                                   CUtensorMap* map) {
    return describe({data, args.shape.experts, layout.panels(), count * piece_bytes / 4,
                     std::int64_t{count} * piece_bytes, expert_bytes},
                    {kPackedWidth / PackedWeights::kPanelRows, kPacksPerStep * piece_bytes / 4, true}, map);
  };
  const char* records = static_cast<const char*>(args.weight_scales) + PackedWeights::kHeaderBytes;
  cudaError_t error =
      describe_panels(args.weights, layout.packs(), PackedWeights::kPackBytes, layout.value_bytes(), weights);
  if (error == cudaSuccess)
    error = describe_panels(records, layout.records(), layout.record_bytes(), layout.scale_bytes(), scales);
  for (int box = 0; box < kPackedBoxesOfA && error == cudaSuccess; ++box) {
    error = describe_a(plan, kGemmTileRows / 2 >> box, a + box);
  }
  return error;
}

}  // namespace moebench::kernels
