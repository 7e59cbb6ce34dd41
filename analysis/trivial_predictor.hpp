#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "fascicle/data.hpp"

namespace fascicle::analysis {

/// The predictor to beat: each target's mean or, in a forecast or a filter, its latest value. For a map it is one
/// neuron at the mean of the inputs.
class TrivialPredictor {
 public:
  /// The mean of so many targets.
  explicit TrivialPredictor(std::size_t targets) : means_(targets) {}
  TrivialPredictor(const Network& network, const DataInfo& info);

  /// Takes plain rows, and no patches.
  void add(std::span<const float> inputs, std::span<const float> targets);

  [[nodiscard]] bool latest_is_better() const { return !latest_.empty() && around_latest_ < around_mean_; }
  [[nodiscard]] double mse() const {
    return (latest_is_better() ? around_latest_ : around_mean_) / double(rows_ * (map_ ? 1 : means_.size()));
  }

 private:
  std::vector<double> means_;
  std::vector<std::size_t> latest_;
  std::size_t inputs_ = 0;
  bool unsupervised_ = false;
  std::optional<Network> map_;
  std::size_t rows_ = 0;
  double around_mean_ = 0;
  double around_latest_ = 0;
};

}  // namespace fascicle::analysis
