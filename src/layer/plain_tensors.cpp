#include "layer/plain_tensors.hpp"

#include <vector>

#include "layer/checkpoint.hpp"

namespace moebench {
namespace {

class PlainWeights {
 public:
  PlainWeights(PluginData& data, std::string name, const WeightSlice& slice)
      : data_(&data), name_(std::move(name)), slice_(slice) {}

  void add() const {
    Device& device = data_->device;
    const bool four_bit = slice_.format().four_bit();
    const WeightTensors ours = four_bit ? make_checkpoint(device, slice_) : make_weights(device, slice_, 1);
    four_bit ? add_four_bits(ours) : add_whole_bytes(ours);
    if (slice_.biased()) add_bias();
    device.synchronize();  // before ours are freed
  }

 private:
  std::int64_t rows() const { return slice_.matrices * slice_.rows; }
  // Our linear rows come first.
  std::int64_t our_row(std::int64_t expert, std::int64_t row) const {
    return expert * rows() + (row + slice_.rows) % rows();
  }

  Tensor make(const std::string& suffix, DType type, const TensorShape& shape,
              const std::string& type_name = {}) const {
    std::int64_t each = 1;
    for (std::size_t axis = 1; axis < shape.size(); ++axis) each *= shape[axis];
    return data_->add(name_ + suffix, Tensor(data_->device, type, slice_.experts, each, data_->sets), shape, type_name);
  }

  // `from` holds the same as `to`, but with each expert's two matrices the other way round.
  void swap_into(Tensor to, const void* from) const {
    const std::int64_t pitch = to.columns() * size_of(to.type());
    const std::int64_t half = pitch / slice_.matrices;
    for (std::int64_t matrix = 0; matrix < slice_.matrices; ++matrix) {
      data_->device.copy_rows(to.data<char>() + (slice_.matrices - 1 - matrix) * half, pitch,
                              static_cast<const char*>(from) + matrix * half, pitch, half, slice_.experts);
    }
    to.replicate();
  }

  void add_whole_bytes(const WeightTensors& ours) const {
    const TensorShape shape = slice_.transposed ? TensorShape{slice_.experts, slice_.columns, rows()}
                                                : TensorShape{slice_.experts, rows(), slice_.columns};
    swap_into(make("", ours.values.type(), shape), ours.values.data());
    if (!slice_.format().fp8()) return;
    swap_into(
        make("_scales", DType::fp32, {slice_.experts, slice_.matrices * slice_.scale_rows(), slice_.scale_columns()}),
        ours.scales.data());
  }

  void add_four_bits(const WeightTensors& ours) const {
    const WeightFormat& format = slice_.format();
    const Checkpoint layout{slice_};
    const bool integers = format.values == WeightFormat::Values::uint4;
    swap_into(make("", DType::fp8, {slice_.experts, rows(), 4 * layout.row_words()}, integers ? "uint4x2" : "e2m1x2"),
              ours.values.data());
    const char* parts = ours.scales.data<char>();
    swap_into(make("_scales", integers ? slice_.weights.scales.type : DType::fp8,
                   {slice_.experts, rows(), slice_.scale_columns()},
                   format.scales == WeightFormat::Scales::e8m0 ? "e8m0" : ""),
              parts + layout.part_at(Checkpoint::kBlockScales));
    if (format.zero_points) add_zero_points(layout, parts);
    if (format.matrix_scale) add_global_scales();
  }

  // A checkpoint packs those of eight rows into a word.
  void add_zero_points(const Checkpoint& layout, const char* parts) const {
    const std::int64_t groups = slice_.scale_columns();
    const std::int64_t expert_words = layout.part_bytes(Checkpoint::kZeroPoints) / 4;
    std::vector<std::uint32_t> words(slice_.experts * expert_words);
    data_->device.download(words.data(), parts + layout.part_at(Checkpoint::kZeroPoints), 4 * std::ssize(words));
    std::vector<std::uint8_t> points;
    points.reserve(slice_.packed_rows() * groups);
    for (std::int64_t row = 0; row < slice_.packed_rows(); ++row) {
      const std::int64_t own = our_row(0, row % rows());
      const std::uint32_t* first = &words[row / rows() * expert_words + own / kCodesPerWord * groups];
      for (std::int64_t i = 0; i < groups; ++i) points.push_back(first[i] >> (own % kCodesPerWord * 4) & 15U);
    }
    make("_zero_points", DType::fp8, {slice_.experts, rows(), groups}, "uint8").upload(points);
  }

  void add_global_scales() const {
    std::vector<float> scales;
    for (std::int64_t expert = 0; expert < slice_.experts; ++expert) {
      for (std::int64_t matrix = slice_.matrices - 1; matrix >= 0; --matrix) {
        scales.push_back(static_cast<float>(slice_.weights.scales.of_matrix(slice_.first_expert + expert, matrix)));
      }
    }
    make("_global_scales", DType::fp32, {slice_.experts, slice_.matrices}).upload(scales);
  }

  void add_bias() const {
    Tensor bias = make("_bias", slice_.weights.bias.type, {slice_.experts, rows()});
    std::vector<std::uint16_t> values(bias.elements());
    for (std::int64_t i = 0; i < bias.elements(); ++i) {
      const std::int64_t row = our_row(i / rows(), i % rows());
      store_number(bias.type(), values.data(), i, slice_.weights.bias_at(slice_.expert_of(row), slice_.row_of(row)));
    }
    bias.upload(values);
  }

  PluginData* data_;
  std::string name_;
  WeightSlice slice_;
};

// The values and the scales of cast rows, each in an array of its own.
struct SplitRows {
  SplitRows(PluginData& data, const Tensor& of, const OperandCast& cast)
      : device(&data.device),
        rows(of),
        scales_at(cast.row.scales_at()),
        values(data.device, DType::fp8, of.rows(), cast.row.columns, data.sets),
        scales(data.device, DType::fp32, of.rows(), cast.row.scales(), data.sets) {}

  void copy(int set, bool to_rows) const {
    const std::int64_t pitch = rows.columns() * size_of(rows.type());
    for (const Tensor* part : {&values, &scales}) {
      const std::int64_t bytes = part->columns() * size_of(part->type());
      char* in_rows = rows.data<char>(set) + (part == &scales ? scales_at : 0);
      to_rows ? device->copy_rows(in_rows, pitch, part->data(set), bytes, bytes, rows.rows())
              : device->copy_rows(part->data(set), bytes, in_rows, pitch, bytes, rows.rows());
    }
  }

  Device* device;
  Tensor rows;
  int scales_at;
  Tensor values, scales;
};

}  // namespace

void add_plain_weights(PluginData& data, const std::string& name, const WeightSlice& slice) {
  PlainWeights(data, name, slice).add();
}

double plain_filling_bytes(const WeightSlice& slice) {
  return static_cast<double>(slice.experts * stored_bytes(slice, false).total());
}

void add_plain_input(PluginData& data, const std::string& name, const Tensor& rows, const OperandCast& cast) {
  if (!cast.active()) return data.add_input(name, rows);
  SplitRows split(data, rows, cast);
  data.add(name, split.values);
  data.add(name + "_scales", split.scales);
  data.refreshes.emplace_back([split]() mutable {
    split.copy(0, false);
    split.values.replicate();
    split.scales.replicate();
  });
}

std::function<void(int set)> add_plain_output(PluginData& data, const std::string& name, const Tensor& rows,
                                              const OperandCast& cast) {
  if (!cast.active()) {
    data.add(name, rows);
    return [](int /*set*/) {};
  }
  const SplitRows split(data, rows, cast);
  data.add_output(name, split.values);
  data.add_output(name + "_scales", split.scales);
  return [split](int set) { split.copy(set, true); };
}

std::uint32_t weight_roundings(const WeightFormat& format) {
  return format.fp8() || format.matrix_scale ? MOEBENCH_ROUNDS_WEIGHTS : 0;
}

ExtraRoundings extra_roundings(const PluginTerms& terms) {
  return {terms.rounds(MOEBENCH_ROUNDS_PARTIAL_SUMS), terms.rounds(MOEBENCH_ROUNDS_WEIGHTS),
          terms.rounds(MOEBENCH_ROUNDS_OWN_CAST), terms.rounds(MOEBENCH_ROUNDS_NO_CAST)};
}

}  // namespace moebench
