#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/ir/steps.hpp"
#include "fascicle/network.hpp"

namespace fascicle::engine {

/// Checks an activation and returns its compiled form. Softmax compiles to the identity, which further steps normalise.
ActivationFn compile(const Activation& activation);

/// The parameters of the activation that a formula calls by this name, in the order of its further arguments. Returns
/// nothing if there is no such activation.
std::optional<std::vector<std::string>> positional_parameters(const std::string& kind);

inline bool is_softmax(const Neurons& group) {
  return !group.activation.empty() && group.activation.front().kind == "softmax";
}

}  // namespace fascicle::engine
