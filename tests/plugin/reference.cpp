#include "tests/plugin/reference.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "oracle/number.hpp"
#include "plugin/variants.hpp"
#include "support/text.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::reference {
namespace {

using Bytes = std::vector<std::uint8_t>;

std::int64_t element_count(const DLTensor& tensor) {
  return std::accumulate(tensor.shape, tensor.shape + tensor.ndim, std::int64_t{1}, std::multiplies());
}

Bytes fetch_bytes(const DLTensor& tensor) {
  Bytes bytes(element_count(tensor) * tensor.dtype.bits / 8);
  test::device().download(bytes.data(), tensor.data, std::ssize(bytes));
  return bytes;
}

DType float_type(const DLDataType& type) {
  if (type.code == kDLBfloat) return DType::bf16;
  if (type.code == kDLFloat) return type.bits == 16 ? DType::fp16 : DType::fp32;
  return DType::fp8;
}

double element(const MoebenchTensor& tensor, const Bytes& bytes, std::int64_t i) {
  const std::string_view type = tensor.type;
  if (type.ends_with("x2")) return bytes[i / 2] >> (i % 2 * 4) & 15;
  if (type == "uint8") return bytes[i];
  if (type == "e8m0") return std::ldexp(1.0, bytes[i] - 127);
  if (type == "int32") return reinterpret_cast<const std::int32_t*>(bytes.data())[i];
  if (type == "int64") return static_cast<double>(reinterpret_cast<const std::int64_t*>(bytes.data())[i]);
  return load_number(float_type(tensor.dl.dtype), bytes.data(), i);
}

int plan_reference(MoebenchCase* c) {
  c->needs = Call{*c}.habits().needs | MOEBENCH_NEEDS_EAGER;
  c->roundings = Call{*c}.habits().stated;
  return MOEBENCH_OK;
}

int prepare_reference(MoebenchCase* c) {
  if (Call{*c}.has(Habits::Fault::keeps_first_inputs)) c->state = new Values(Array(*c, "x").values);
  return MOEBENCH_OK;
}

int release_reference(MoebenchCase* c) {
  delete static_cast<Values*>(c->state);
  return MOEBENCH_OK;
}

int dispatch_reference(MoebenchCase* c) {
  compute_dispatch({*c});
  return MOEBENCH_OK;
}

int enqueue_reference(MoebenchCase* c) {
  const Call call{*c};
  const std::string op = c->op;
  if (c->state != nullptr) {
    Array x = call.array("x");
    x.values = *static_cast<Values*>(c->state);
    x.save();
  }
  if (op == "layer" || op.find("gemm") != std::string::npos) {
    compute_experts(call);
  } else if (op == "allreduce_norm") {
    compute_norm(call);
  } else if (op.starts_with("all") || op == "reduce_scatter") {
    compute_collective(call);
  } else if (op.ends_with("shuffling")) {
    compute_shuffling(call);
  } else if (op.starts_with("gather") || op.starts_with("scatter")) {
    compute_rows(call);
  } else {
    if (op != "combine") compute_dispatch(call);
    if (op != "dispatch") compute_combine(call);
  }
  return MOEBENCH_OK;
}

MoebenchVariant reference_variant;

const MoebenchPlugin* reference_entry() {
  static const MoebenchPlugin plugin{MOEBENCH_PLUGIN_ABI, 1, &reference_variant};
  return &plugin;
}

}  // namespace

Array::Array(const MoebenchCase& c, const std::string& name) {
  for (int i = c.set * c.tensor_count; i < (c.set + 1) * c.tensor_count; ++i) {
    if (c.tensors[i].name == name) tensor = &c.tensors[i];
  }
  if (tensor == nullptr) return;
  const Bytes bytes = fetch_bytes(tensor->dl);
  values.resize(element_count(tensor->dl) * (type().ends_with("x2") ? 2 : 1));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = element(*tensor, bytes, i);
}

Values Array::row(std::int64_t index) const {
  return {values.begin() + index * size(-1), values.begin() + (index + 1) * size(-1)};
}

void Array::set_row(std::int64_t index, const Values& row) {
  for (std::int64_t i = 0; i < size(-1); ++i) values.at(index * size(-1) + i) = row.at(i);
}

void Array::save() const {
  if (tensor == nullptr) return;
  Bytes bytes = fetch_bytes(tensor->dl);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (std::isnan(values[i])) continue;
    if (tensor->dl.dtype.code == kDLInt) {
      reinterpret_cast<std::int32_t*>(bytes.data())[i] = static_cast<std::int32_t>(values[i]);
    } else {
      store_number(float_type(tensor->dl.dtype), bytes.data(), i, values[i]);
    }
  }
  test::device().upload(tensor->dl.data, bytes.data(), std::ssize(bytes));
}

double Call::rounded(double value) const {
  const std::string dtype = text("dtype");
  return round_to(dtype == "fp32" ? DType::fp32 : dtype == "fp16" ? DType::fp16 : DType::bf16, value);
}

std::vector<Values> Call::gather(const Values& mine) const {
  MPI_Comm ranks = MPI_Comm_f2c(static_cast<MPI_Fint>(c.mpi_comm));
  std::vector<Values> all(c.ranks, mine);
  for (int rank = 0; rank < c.ranks; ++rank) {
    auto count = static_cast<int>(mine.size());
    MPI_Bcast(&count, 1, MPI_INT, rank, ranks);
    all[rank].resize(count);
    MPI_Bcast(all[rank].data(), count, MPI_DOUBLE, rank, ranks);
  }
  return all;
}

CastRow cast_row(const Values& row, std::int64_t block, std::int64_t offset, double given, bool ue8m0, bool own) {
  CastRow cast{row};
  const std::int64_t width = std::ssize(row);
  for (std::int64_t first = 0, end = 0; first < width; first = end) {
    end = block == 0 ? width : std::min(width, first + block - (first + offset) % block);
    float largest = 1e-4F;
    for (std::int64_t i = first; i < end; ++i) largest = std::max(largest, std::abs(static_cast<float>(row[i])));
    float scale = own ? largest / 416 : largest * (1 / 448.0F);
    if (ue8m0) scale = static_cast<float>(std::exp2(std::ceil(std::log2(largest / 448.0))));
    if (given != 0) scale = static_cast<float>(given);
    const float factor = ue8m0 || given != 0 ? 1 / scale : 448 / largest;
    for (std::int64_t i = first; i < end; ++i) {
      const auto value = static_cast<float>(row[i]);
      cast.values[i] = round_to(DType::fp8, std::clamp(own ? value / scale : value * factor, -448.0F, 448.0F));
    }
    cast.scales.push_back(scale);
  }
  return cast;
}

AddVariants variants(const Habits& habits) {
  static const std::string ops = join(plugin_ops(), ",");
  reference_variant = {.name = "reference",
                       .ops = ops.c_str(),
                       .context = const_cast<Habits*>(&habits),
                       .plan = plan_reference,
                       .prepare = prepare_reference,
                       .enqueue = enqueue_reference,
                       .dispatch = dispatch_reference,
                       .release = release_reference};
  return plugin_variants({{"in memory", reference_entry}});
}

}  // namespace moebench::reference
