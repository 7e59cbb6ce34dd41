// A CNN from autoencoders: each convolution's kernels, then a classifier on top, then all together.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "fascicle/fascicle.hpp"
#include "studies/digit_set.hpp"

namespace fascicle::studies {

struct DigitsOptions {
  BatchOptions placement{};  ///< several instances are a committee, which answers with their mean
  Autoencoder autoencoder = Autoencoder::winners;
  std::size_t labels = 0;  ///< only so many images count as labelled, the first of each class; 0 for all
  bool augment = false;
  bool quick = false;  ///< only the last stage, at a higher rate

  // What is not given follows from the options above.
  std::optional<std::size_t> pretrain_epochs{};  ///< of each autoencoder; 0 leaves the kernels random
  std::optional<std::size_t> epochs{};           ///< all together
  std::optional<std::size_t> batch{};

  bool curves = false;  ///< whether to fill `curve`, `reconstructions` and `by_labels`
  /// Called before and after each epoch with the stage and the share of all epochs that is done. False stops the
  /// training, and the result has what was learnt so far.
  std::function<bool(const std::string&, double)> on_progress{};
};

/// The figures that a run uses.
struct DigitsRecipe {
  std::size_t pretrain_epochs;
  std::size_t head_epochs;
  std::size_t epochs;
  std::size_t batch;
  double rate;        ///< of the last stage
  float smoothing;    ///< the share of a target that is spread over all classes
  bool standardises;  ///< the head's inputs
};

[[nodiscard]] DigitsRecipe recipe_for(const DigitsOptions& options);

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
  /// What a convolution reads of the first test images, and what its autoencoder makes of that.
  struct Reconstruction {
    std::array<std::size_t, 3> shape{};
    std::vector<float> maps;
    std::vector<float> rebuilt;
  };
  /// The test accuracy of a head that learns from so many labels, over the first instance's frozen kernels.
  struct WithLabels {
    std::size_t labels = 0;
    double pretrained = 0;  ///< NaN if there was no pretraining
    double random = 0;
  };

  /// Of all the stages.
  [[nodiscard]] double seconds() const;

  Model model;
  double accuracy = 0;
  double frozen_accuracy = std::numeric_limits<double>::quiet_NaN();  ///< before all were trained together
  std::vector<std::size_t> answers;                                   ///< a class for each test image
  std::size_t labels = 0;                                             ///< the images that were used with their labels
  std::vector<Stage> stages;
  std::vector<Errors> curve;
  std::vector<Reconstruction> reconstructions;
  std::vector<WithLabels> by_labels;
  bool interrupted = false;
  Path path;
};

/// Two 5x5 convolutions into 16 and 32 channels, each with a 2x2 max pooling, then 128 neurons and a softmax.
[[nodiscard]] Network digits_network(const DigitSet& set);

[[nodiscard]] DigitsResult train_digits(const DigitSet& set, const DigitsOptions& options);

}  // namespace fascicle::studies
