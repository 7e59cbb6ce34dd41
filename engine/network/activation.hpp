#pragma once

#include "engine/ir/steps.hpp"
#include "fascicle/network.hpp"

namespace fascicle::engine {

/// Checks an activation and returns its compiled form. Softmax compiles to the identity, which a Softmax step follows.
ActivationFn compile(const Activation& activation);

inline bool is_softmax(const Neurons& group) {
  return !group.activation.empty() && group.activation.front().kind == "softmax";
}

}  // namespace fascicle::engine
