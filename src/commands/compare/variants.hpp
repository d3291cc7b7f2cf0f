// One variant gated on another of the same runs.
#pragma once

#include <string>
#include <vector>

#include "commands/compare/finding.hpp"
#include "commands/compare/runs.hpp"

namespace moebench::compare {

struct VariantPair {
  std::string base;
  std::string now;
};

// From "A,B". An InputError unless these are two different variants of the runs.
VariantPair variants_named(const std::string& list, const std::vector<Run>& runs);

// One entry for each case that has either variant, under the id of `variants.now`.
Pairings pair_by_case(const std::vector<Run>& runs, const VariantPair& variants);

// Without a base whose time is no measure of speed.
Pairing with_usable_base(Pairing pair);

// Makes a finding speak of the two variants. A fault of the base fails too, since it is a fault of these runs.
void add_variant_causes(Finding& finding, const Pairing& pair, const VariantPair& variants);

// What was gated on what, and how many cases give no fair pair of times. A long table hides their rows.
std::vector<std::string> variant_notes(const Pairings& pairs, const VariantPair& variants);

}  // namespace moebench::compare
