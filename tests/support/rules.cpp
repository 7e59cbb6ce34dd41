#include "tests/support/rules.hpp"

#include <algorithm>
#include <cmath>

namespace fascicle::test {

Rule backprop_rule(double rate, double momentum, double decay) {
  return [=, step = 0.0](double w, double g) mutable {
    step = -rate * (g + decay * w) + momentum * step;
    return w + step;
  };
}

Rule quickprop_rule(std::size_t samples, double rate, double mu, double decay) {
  return [=, n = static_cast<double>(samples), step = 0.0, previous = 0.0](double w, double g) mutable {
    const double slope = -n * g - decay * w;
    const double plain = rate / n * slope;
    const double shrink = mu / (1 + mu);
    const double parabola = step * slope / (previous - slope);
    if (step > 0.001) {
      step = (slope > 0 ? plain : 0) + (slope > shrink * previous ? mu * step : parabola);
    } else if (step < -0.001) {
      step = (slope < 0 ? plain : 0) + (slope < shrink * previous ? mu * step : parabola);
    } else {
      step = plain;
    }
    previous = slope;
    return std::clamp(w + step, -1500.0, 1500.0);
  };
}

Rule rprop_rule(const RpropSettings& settings) {
  return [settings, step = settings.first_step, previous = 0.0](double w, double g) mutable {
    if (g * previous > 0) step = std::min(step * settings.increase, settings.max_step);
    if (g * previous < 0) {
      step = std::max(step * settings.decrease, settings.min_step);
      g = 0;
    }
    previous = g;
    return g == 0 ? w : w - std::copysign(step, g);
  };
}

Rule adam_rule(const AdamSettings& settings) {
  return [settings, mean = 0.0, square = 0.0, t = 0](double w, double g) mutable {
    const auto [rate, beta1, beta2, decay, fall] = settings;
    const double now = rate * (1 - fall * t++);
    mean = beta1 * mean + (1 - beta1) * g;
    square = beta2 * square + (1 - beta2) * g * g;
    const double pull = mean / (1 - std::pow(beta1, t)) / (std::sqrt(square / (1 - std::pow(beta2, t))) + 1e-8);
    return w - now * (pull + decay * w);
  };
}

}  // namespace fascicle::test
