#include "layer/gpu/gpu_oracle.hpp"

#include <algorithm>

namespace moebench {

template <typename T>
const T* GpuOracle::copy_to_gpu(const T* values, std::int64_t count) {
  if (values == nullptr) return nullptr;
  const std::int64_t bytes = count * static_cast<std::int64_t>(sizeof(T));
  const Tensor& copy = arrays_.emplace_back(Tensor::scratch(*gpu_, bytes));
  gpu_->upload(copy.data(), values, bytes);
  return copy.data<T>();
}

GpuOracle::GpuOracle(Device& device, const RowOracle& oracle, std::int64_t rows)
    : gpu_(&Gpu::of(device)), args_{oracle, rows} {
  constexpr std::int64_t kMostBlocks = 2048;
  args_.oracle.for_each_matrix(
      [&](PooledMatrix& matrix) { matrix.pool = copy_to_gpu(matrix.pool, matrix.weights.depth * kPoolRows); });
  args_.oracle.terms = copy_to_gpu(oracle.terms, rows * oracle.terms_per_row);
  args_.oracle.parts = copy_to_gpu(oracle.parts, oracle.part_count);
  const std::int64_t block_bytes = oracle.scratch_size() * static_cast<std::int64_t>(sizeof(Noisy));
  args_.blocks = static_cast<int>(std::min({kOracleScratchBytes / block_bytes, rows, kMostBlocks}));
  args_.scratch = arrays_.emplace_back(Tensor::scratch(device, args_.blocks * block_bytes)).data<Noisy>();
}

BlockVerdict GpuOracle::check(const Matrix& output) const {
  const Tensor results = Tensor::scratch(*gpu_, args_.blocks * static_cast<std::int64_t>(sizeof(BlockVerdict)));
  check_cuda(check_all_rows(args_, output, results.data<BlockVerdict>(), gpu_->stream()), "checking the output");
  BlockVerdict whole;
  for (const BlockVerdict& block : results.download<BlockVerdict>()) whole.merge(block);
  return whole;
}

std::vector<float> GpuOracle::values() const {
  const Tensor values(*gpu_, DType::fp32, args_.rows, args_.oracle.output_width());
  check_cuda(write_all_rows(args_, values.data<float>(), gpu_->stream()), "working out the right output");
  return values.download<float>();
}

}  // namespace moebench
