#include "analysis/trivial_predictor.hpp"

#include <cmath>

#include "analysis/network_kinds.hpp"
#include "analysis/rows.hpp"

namespace fascicle::analysis {

TrivialPredictor::TrivialPredictor(const Network& network, const DataInfo& info)
    : means_(network.unsupervised ? info.widths.inputs : info.widths.outputs),
      latest_(info.latest),
      inputs_(info.widths.inputs),
      unsupervised_(network.unsupervised) {
  if (finds_winner(network)) map_ = network;
  // Each channel of a patch's middle pixel.
  const std::size_t pixels = info.columns.patch[0] * info.columns.patch[1];
  if (!unsupervised_ && latest_.empty() && pixels * means_.size() == inputs_) {
    for (std::size_t k = 0; k < means_.size(); ++k) latest_.push_back(pixels / 2 * means_.size() + k);
  }
}

void TrivialPredictor::add(std::span<const float> inputs, std::span<const float> targets) {
  const std::vector<float> scaled =
      map_ ? in_network_units(*map_, {inputs.begin(), inputs.end()}) : std::vector<float>();
  if (unsupervised_) targets = map_ ? scaled : inputs;
  for (std::size_t row = 0; row * means_.size() < targets.size(); ++row) {
    ++rows_;
    for (std::size_t k = 0; k < means_.size(); ++k) {
      const double target = targets[row * means_.size() + k];
      const double step = target - means_[k];
      means_[k] += step / double(rows_);
      around_mean_ += step * (target - means_[k]);
      if (!latest_.empty()) around_latest_ += std::pow(target - inputs[row * inputs_ + latest_[k]], 2);
    }
  }
}

}  // namespace fascicle::analysis
