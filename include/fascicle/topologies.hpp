#pragma once

#include <array>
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
  /// Puts layer normalisation before each hidden activation. A hidden group NAME then has a formula, which reads the
  /// trainable vectors NAME_gain and NAME_shift.
  bool normalise = false;
};

/// Each layer feeds the next. Sigmoid by default.
[[nodiscard]] Network mlp(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});
/// Each layer feeds all later ones. Sigmoid by default.
[[nodiscard]] Network shortcut(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});
/// Inputs, radial neurons (gaussian by default) and outputs (linear).
[[nodiscard]] Network rbf(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});
/// Each hidden layer (tanh by default) also feeds itself with delay 1. The outputs are linear.
[[nodiscard]] Network elman(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});
/// Each hidden layer is a GRU or an LSTM with PyTorch's equations, and the outputs are linear. The activation (tanh by
/// default) is that of the candidate state. The gates' biases start with memories of 2 to 64 steps.
[[nodiscard]] Network gru(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});
[[nodiscard]] Network lstm(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});
/// A continuous-time recurrent net: like `elman`, but each hidden neuron moves towards its activation at a trainable
/// rate.
[[nodiscard]] Network ctrnn(const std::vector<std::size_t>& sizes, const LayerOptions& options = {});

/// From the inputs to the code, and back through the same sizes. If `tied`, the way back has the way in's weights,
/// transposed. Sigmoid by default.
[[nodiscard]] Network autoencoder(const std::vector<std::size_t>& sizes, const LayerOptions& options = {},
                                  bool tied = false);

/// A convolution into so many channels, or a pooling.
struct MapLayer {
  Window window;
  std::size_t channels = 0;
  Pool pool = Pool::none;
};

/// An image of {rows, columns, channels}, then maps (named convolution1, pooling1, ...), then dense layers, if any.
/// ReLU by default, and a dense last layer softmax, or sigmoid if it has one neuron. Poolings have no activation, and
/// do not count among the layers of `options`.
[[nodiscard]] Network cnn(std::array<std::size_t, 3> image, const std::vector<MapLayer>& maps,
                          const std::vector<std::size_t>& sizes, const LayerOptions& options = {});

struct CodeOptions {
  bool tied = false;     ///< the way back has the way in's kernels
  bool winners = false;  ///< winner-take-all: each channel of the code keeps only its highest value
};

/// Convolutions from the image to the code (named convolution1, ...), and transposed ones back (..., decoded1, output).
/// ReLU by default, and the output is linear. TrainOptions::corruption makes it a denoising autoencoder.
[[nodiscard]] Network conv_autoencoder(std::array<std::size_t, 3> image, const std::vector<MapLayer>& maps,
                                       const LayerOptions& options = {}, CodeOptions code = {});

/// A restricted Boltzmann machine. Its groups are visible, hidden and reconstruction, and they run on probabilities.
[[nodiscard]] Network rbm(std::size_t visible, std::size_t hidden);
/// One group, state, which starts as the input and settles. Its states are -1 and 1, or 0 and 1 once it has been
/// trained on those.
[[nodiscard]] Network hopfield(std::size_t size);
/// The groups input, map and winner: the nearest neuron's index, and its distance. A line has one row.
[[nodiscard]] Network kohonen(std::size_t inputs, Extent grid);

}  // namespace fascicle
