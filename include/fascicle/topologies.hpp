#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "fascicle/network.hpp"

namespace fascicle {

/// Activations for a layered network. Its groups are named input, hidden (or hidden1, hidden2, ...) and output.
struct LayerOptions {
  /// One for all layers that share the topology's default, or one per layer after the inputs.
  std::vector<Activation> activation{};
  std::optional<Activation> output_activation{};
};

/// Each layer feeds the next. Sigmoid by default.
[[nodiscard]] Network mlp(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});
/// Each layer feeds all later ones. Sigmoid by default.
[[nodiscard]] Network shortcut(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});
/// Inputs, radial neurons (gaussian by default) and outputs (linear).
[[nodiscard]] Network rbf(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});
/// Each hidden layer (tanh by default) also feeds itself with delay 1. The outputs are linear.
[[nodiscard]] Network elman(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});

}  // namespace fascicle
