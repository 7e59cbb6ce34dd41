#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fascicle/array.hpp"
#include "fascicle/batch.hpp"

namespace fascicle {

/// A trainer's setting: one value, a geometric spread from the first instance to the last, or a value per instance.
struct Setting {
  Setting(double value = 0) : values{value} {}
  Setting(double first, double last) : values{first, last}, spread(true) {}
  Setting(std::vector<double> values) : values(std::move(values)) {}

  [[nodiscard]] double at(std::size_t instance, std::size_t instances) const;

  std::vector<double> values;
  bool spread = false;
};

struct TrainerInfo {
  std::string name;
  std::map<std::string, double> settings;  ///< with their defaults
};

[[nodiscard]] std::vector<TrainerInfo> trainers();

inline constexpr std::size_t all_samples = std::numeric_limits<std::size_t>::max();

/// Row numbers, from 0. They may repeat. For a network with delays they are the time steps of a series, in order.
using RowList = std::vector<std::uint32_t>;

/// How the rate falls to 0 over the epochs.
enum class RateSchedule : std::uint8_t { constant, linear, cosine };

struct TrainOptions {
  std::string trainer{};                      ///< by default the network's own, or rprop
  std::map<std::string, Setting> settings{};  ///< by the names that `trainers()` gives, such as rate and momentum

  std::size_t epochs = 1000;     ///< in all, those before a restored state included
  double time = 0;               ///< seconds; 0 for no limit
  double goal = 0;               ///< stop once the best instance's error is this low; 0 for no goal
  std::size_t check_every = 10;  ///< epochs between looks at the errors and the limits

  std::optional<std::size_t> batch{};  ///< samples (with delays, sequences) per update, or `all_samples`
  std::optional<bool> shuffle{};       ///< a new order of the samples each epoch
  Loss loss = Loss::mse;
  std::size_t sequence_length = 64;  ///< with delays, rows are cut into sequences, each from zero state
  std::size_t particles = 64;        ///< in each instance's swarm, for pso and es

  /// Draws every weight and bias anew, uniformly from this range. For a swarm it is where the particles start.
  std::optional<std::array<float, 2>> init{};

  /// If given, each instance keeps the weights that did best on these at a check.
  View validation_inputs{};
  View validation_targets{};

  double quantile = 0.5;  ///< for Loss::quantile

  /// The rows to train on: a list for each instance, or one for all. The lists may differ in length. An epoch has as
  /// many updates as the longest needs, and a list that runs out starts again.
  std::vector<RowList> rows{};
  /// Likewise the rows to validate on, among `validation_inputs` or, without those, among the training data.
  std::vector<RowList> validation_rows{};
  std::size_t folds =
      0;  ///< in place of those lists: instance i validates on fold i mod `folds`, and trains on the rest
  std::vector<float> sample_weights{};      ///< one for each row of the training data; only their ratios matter
  std::vector<float> validation_weights{};  ///< one for each row of `validation_inputs`
  bool own_order = false;             ///< each instance shuffles on its own, as it always does with rows of its own
  std::size_t updates_per_epoch = 0;  ///< if not 0, an epoch ends after so many, and the next goes on from there

  /// An instance is done once so many checks have brought no better validation loss. Training stops when all are.
  std::size_t patience = 0;
  RateSchedule rate_schedule = RateSchedule::constant;
  double warm_up = 0;  ///< the share of the epochs in which the rate first rises linearly

  bool augment = false;   ///< each instance turns, zooms and shifts each image anew, whenever it trains on it
  double corruption = 0;  ///< the chance that an input is 0 in training, which makes an autoencoder a denoising one
};

/// Where training stands. An error is the mse of the weights that the instance would end with, over the same sequences
/// as training takes; NaN if it diverged.
struct TrainResult {
  std::size_t epochs = 0;
  double seconds = 0;
  std::string stopped;  ///< epochs, time, goal, patience, converged, diverged or interrupted; empty while it goes on
  std::size_t best = 0;
  std::vector<std::size_t> ranking;  ///< the instances from best to worst, by `validation_loss` or else by `loss`
  std::vector<float> mse;
  std::vector<float> validation_mse;  ///< empty without validation data
  /// The errors of the weights that are being trained. With validation data they can rise, which shows overfitting,
  /// while the two above are those of the best weights so far. Without it they are `mse` and empty.
  std::vector<float> current_mse{};
  std::vector<float> current_validation_mse{};
  /// A sample's mean loss of the kind that is trained, except that Loss::mse gives the errors above. Only one is
  /// measured: that on the validation data if there is any.
  std::vector<float> loss{};
  std::vector<float> validation_loss{};
};

/// All that a trainer needs to go on exactly, its current weights included: named arrays of [instances, ...].
struct TrainerState {
  std::string trainer;
  std::size_t epochs = 0;
  std::map<std::string, std::vector<float>> arrays;
};

/// Trains all instances of a batch at once, on its device. The batch and the data must outlive it.
/// Data with a NaN or an infinity is refused, and the Scope is warned of targets that the outputs cannot reach.
class Trainer {
 public:
  Trainer(Batch& batch, View inputs, View targets, TrainOptions options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// Queues one epoch, with no check and no wait. A swarm's best position reaches the batch only at a check.
  void epoch();

  /// Trains until a limit is reached, and leaves each instance's final weights, and the best one's index, in the batch.
  /// `on_check` is called at each check, when the batch holds the weights reported; false interrupts the training.
  /// An instance whose weights are changed there, or between calls, goes on from the changed ones, except under pso.
  TrainResult run(const std::function<bool(const TrainResult&)>& on_check = {});

  [[nodiscard]] TrainerState state() const;
  void restore(const TrainerState& state);

  /// As Batch::select, and each copy also takes the optimizer's state and the settings. It keeps its own rows.
  void select(std::span<const std::size_t> indices);
  /// Changes a setting from the next epoch on. One that only the first epoch reads, as first_step, changes nothing.
  void set(const std::string& name, const Setting& values);

 private:
  friend class LayerCoder;
  /// Pretraining does not check the feature maps that it trains on, where a NaN means that one instance has diverged.
  enum class DataCheck : std::uint8_t { on, off };
  Trainer(Batch& batch, View inputs, View targets, TrainOptions options, DataCheck check);

  class Impl;
  std::unique_ptr<Impl> impl_;
};

TrainResult train(Batch& batch, View inputs, View targets, TrainOptions options = {});

/// What an autoencoder has learnt for one convolution.
struct Pretrained {
  std::size_t entry = 0;          ///< of the network's links
  Network autoencoder;            ///< from the convolution's input, or a patch of it, through its channels and back
  std::vector<float> parameters;  ///< the autoencoder's, [instances, parameters]
};

/// `patches` is a dense autoencoder of a convolution's patches. The others are a `conv_autoencoder` of its whole input.
enum class Autoencoder : std::uint8_t { patches, plain, denoising, winners };

/// Gives each convolution in turn, as its kernels and biases, the encoder of an autoencoder that learns its input.
/// `options.batch` counts images. `on_epoch` is called with the entry and the epochs done; false stops it.
std::vector<Pretrained> pretrain(Batch& batch, View inputs, const TrainOptions& options,
                                 const std::function<bool(std::size_t, std::size_t)>& on_epoch = {},
                                 Autoencoder kind = Autoencoder::patches);

}  // namespace fascicle
