// What a model family does where its config is silent. The table is configs/families/defaults.json.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "input/json.hpp"
#include "model/layer.hpp"

namespace moebench {

struct Family {
  std::string doubt;  // why the entry may not fit the model_type; empty where the table has that type
  std::optional<JsonFields> entry;
  std::int64_t first_moe_layer = 0;
  std::int64_t moe_layer_step = 1;  // the last of every so many layers has experts
  std::string latent_key;           // a key that gives the latent width in this family alone
  bool keeps_dense_mlp = false;     // beside the experts, with the width of intermediate_size
  bool softmax_of_chosen = false;   // so softmax weights add up to 1, whatever the config says

  bool known() const { return doubt.empty(); }
  // Gives a layer that has its shape the family's defaults.
  void apply(Layer& layer) const;
};

// A type that is not in the table gets the entry of the longest type that it starts with, or none.
Family find_family(const std::string& model_type);

std::vector<std::string> known_model_types();

}  // namespace moebench
