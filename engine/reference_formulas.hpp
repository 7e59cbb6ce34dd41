#pragma once

#include <functional>
#include <span>
#include <vector>

#include "fascicle/network.hpp"

namespace fascicle::reference {

using Curve = std::function<double(double)>;

/// That of a softmax changes nothing.
[[nodiscard]] Curve curve_of(const Activation& a);
void softmax(std::span<double> values);

[[nodiscard]] double term_of(const Neurons& target, double weight, double signal);
[[nodiscard]] double gathered(Gather gather, std::span<const double> terms);
/// One value, or a winner's two.
[[nodiscard]] std::vector<double> pooled(Pool pool, std::span<const double> sources);

}  // namespace fascicle::reference
