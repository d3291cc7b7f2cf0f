// A plug-in for every operator, written from docs/plugins.md: it knows only the params and the tensors that it is
// given. It computes on the host, so on a GPU it is timed eagerly.
#pragma once

#include <moebench/plugin.h>
#include <mpi.h>

#include <cstdint>
#include <string>
#include <vector>

#include "harness/plan.hpp"

namespace moebench::reference {

// How the plug-in behaves.
struct Habits {
  enum class Fault : std::uint8_t {
    none,
    linear_rows_first,
    keeps_first_inputs,
    loses_a_row,
    repeats_a_row,
    swaps_payloads,
    answers_in_our_order,
  };

  std::uint32_t needs = 0;
  std::uint32_t stated = 0;  // roundings
  std::uint32_t made = 0;
  Fault fault = Fault::none;
};

using Values = std::vector<double>;

// A tensor's elements on the host; those of 4 bits are codes. It is empty if the case has no such tensor.
struct Array {
  Array(const MoebenchCase& c, const std::string& name);

  explicit operator bool() const { return tensor != nullptr; }
  std::int64_t size(int axis) const { return tensor->dl.shape[axis < 0 ? tensor->dl.ndim + axis : axis]; }
  std::string type() const { return tensor->type; }
  double& operator[](std::int64_t index) { return values.at(index); }
  double operator[](std::int64_t index) const { return values.at(index); }
  std::int64_t whole(std::int64_t index) const { return static_cast<std::int64_t>(values.at(index)); }
  Values row(std::int64_t index) const;
  void set_row(std::int64_t index, const Values& row);
  // Writes the elements that were changed. The others keep their bits.
  void save() const;

  const MoebenchTensor* tensor = nullptr;
  Values values;
};

struct Call {
  MoebenchCase& c;

  const Habits& habits() const { return *static_cast<const Habits*>(c.context); }
  bool makes(std::uint32_t rounding) const { return (habits().made & rounding) != 0; }
  bool has(Habits::Fault fault) const { return habits().fault == fault; }
  bool is(const char* op) const { return std::string(c.op) == op; }
  std::string text(const char* name) const { return moebench_text(&c, name); }
  double number(const char* name) const { return moebench_number(&c, name); }
  std::int64_t whole(const char* name) const { return static_cast<std::int64_t>(number(name)); }
  Array array(const std::string& name) const { return {c, name}; }
  // To the case's 16-bit type, or fp32.
  double rounded(double value) const;
  // Of all ranks.
  std::vector<Values> gather(const Values& mine) const;
};

// A row as e4m3 numbers, with a scale for each value.
struct CastRow {
  Values values;
  Values scales;  // one for each block
};
// `block` is 0 for the whole row, `given` 0 unless it is the scale. An `own` cast divides, and leaves a margin.
CastRow cast_row(const Values& row, std::int64_t block, std::int64_t offset, double given, bool ue8m0, bool own);

void compute_experts(const Call& call);  // layer, gemm1, gemm2, ag_gemm and gemm_rs
void compute_norm(const Call& call);
void compute_collective(const Call& call);
void compute_dispatch(const Call& call);
void compute_combine(const Call& call);
void compute_rows(const Call& call);
void compute_shuffling(const Call& call);

// The variant "reference", which refers to `habits`.
AddVariants variants(const Habits& habits);

}  // namespace moebench::reference
