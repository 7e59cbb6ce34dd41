#pragma once

#include <cstddef>
#include <functional>

namespace fascicle::test {

/// A trainer's update of one weight from its gradient, in float64 and in the words of its textbook.
/// A copy has its own memory of the earlier steps.
using Rule = std::function<double(double weight, double gradient)>;

[[nodiscard]] Rule backprop_rule(double rate, double momentum = 0, double decay = 0);

[[nodiscard]] Rule quickprop_rule(std::size_t samples, double rate = 0.7, double mu = 1.75, double decay = 1e-4);

struct RpropSettings {
  double increase = 1.2;
  double decrease = 0.5;
  double first_step = 0.1;
  double min_step = 1e-6;
  double max_step = 50;
};

[[nodiscard]] Rule rprop_rule(const RpropSettings& settings = {});

struct AdamSettings {
  double rate = 0.001;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double decay = 0;
  double fall = 0;  ///< the share of the rate that is lost at each update
};

[[nodiscard]] Rule adam_rule(const AdamSettings& settings = {});

}  // namespace fascicle::test
