// A CNN from autoencoders: each convolution's kernels, then a classifier on top, then all together.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "fascicle/fascicle.hpp"
#include "studies/digit_set.hpp"

namespace fascicle::studies {

struct DigitsOptions {
  BatchOptions placement{};
  std::size_t pretrain_epochs = 1;  ///< of each autoencoder; 0 leaves the kernels random
  std::size_t epochs = 5;           ///< all together
  std::size_t batch = 120;
  bool curves = false;  ///< whether to fill `curve` and `reconstructions`
  /// Called before and after each epoch with the stage and the share of all epochs that is done. False stops the
  /// training, and the result has what was learnt so far.
  std::function<bool(const std::string&, double)> on_progress{};
};

struct DigitsResult {
  /// Its time is that of the epochs, with a wait for the device.
  struct Stage {
    std::string name;
    std::size_t epochs = 0;
    double seconds = 0;
  };
  /// The shares of wrong answers among the first images of each part.
  struct Errors {
    std::size_t epoch = 0;  ///< the head's, and then those of all together
    double training = 0;
    double test = 0;
  };
  /// What a convolution reads of the first test images, and the mean of the patches that its autoencoder gives back.
  struct Reconstruction {
    std::array<std::size_t, 3> shape{};
    std::vector<float> maps;
    std::vector<float> rebuilt;
  };

  /// Of all the stages.
  [[nodiscard]] double seconds() const;

  Model model;
  double accuracy = 0;
  double frozen_accuracy = 0;          ///< before all were trained together
  std::vector<std::size_t> confusion;  ///< [true class, predicted class]
  std::vector<Stage> stages;
  std::vector<Errors> curve;
  std::vector<Reconstruction> reconstructions;
  bool interrupted = false;
  Path path;
};

/// Two 5x5 convolutions into 16 and 32 channels, each with a 2x2 max pooling, then 128 neurons and a softmax.
[[nodiscard]] Network digits_network(const DigitSet& set);

/// Every stage is trained by Adam, at a rate that falls linearly from 0.003.
[[nodiscard]] DigitsResult train_digits(const DigitSet& set, const DigitsOptions& options);

}  // namespace fascicle::studies
