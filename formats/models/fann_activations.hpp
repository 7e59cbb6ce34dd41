#pragma once

#include <cstddef>
#include <optional>

#include "fascicle/network.hpp"

namespace fascicle::formats {

/// An activation of ours that does what one of FANN's does, once the neuron's weights are multiplied by
/// `weight_factor`.
struct FromFann {
  Activation activation;
  float weight_factor = 1;
};

/// Nothing if FANN has no such function.
[[nodiscard]] std::optional<FromFann> from_fann(std::size_t function, float steepness);

/// The line from v to factor * v + offset.
struct Line {
  double factor = 1;
  double offset = 0;

  bool operator==(const Line&) const = default;
};

/// A FANN neuron that does what an activation of ours does. Its sum must be `sum` of our potential, and our output is
/// `output` of its value.
struct ToFann {
  std::size_t function = 0;
  float steepness = 1;
  Line sum;
  Line output;
};

/// Throws if FANN 2.2 cannot compute it.
[[nodiscard]] ToFann to_fann(const Activation& activation);

}  // namespace fascicle::formats
