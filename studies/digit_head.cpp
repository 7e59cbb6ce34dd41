#include "studies/digit_head.hpp"

#include <algorithm>
#include <cmath>

namespace fascicle::studies {
namespace {

constexpr std::size_t most_features = std::size_t{1} << 26U;

BatchOptions placed_like(const Batch& batch) {
  BatchOptions options = batch.options();
  options.parameters = {};
  return options;
}

}  // namespace

DigitHead::DigitHead(Batch& body, const Data& labelled, bool standardises)
    : body_(body),
      width_(body.network().output_count()),
      rows_(std::clamp<std::size_t>(most_features / width_ / body.instances(), 1, labelled.rows())),
      head_(mlp({width_, head_neurons, labelled.widths.outputs}, {{"relu"}, "softmax"}), placed_like(body)),
      features_(body.run(View(labelled.inputs.data(), {rows_, labelled.widths.inputs}))),
      scaling_(body.instances() * width_) {
  for (std::size_t instance = 0; standardises && instance < body.instances(); ++instance) standardise(instance);
}

// One factor serves all features. Their own deviations would magnify those that few labelled images excite.
void DigitHead::standardise(std::size_t instance) {
  constexpr double deviations_in_a_unit = 6;
  const std::span<float> features = std::span(features_).subspan(instance * rows_ * width_, rows_ * width_);
  std::vector<double> means(width_);
  std::vector<double> squares(width_);
  const auto for_each_feature = [&](const auto& visit) {
    for (std::size_t row = 0; row < rows_; ++row) {
      for (std::size_t k = 0; k < width_; ++k) visit(k, features[row * width_ + k]);
    }
  };
  for_each_feature([&](std::size_t k, float value) { means[k] += value / double(rows_); });
  for_each_feature([&](std::size_t k, float value) { squares[k] += (value - means[k]) * (value - means[k]); });
  double mean_deviation = 0;
  for (const double sum : squares) mean_deviation += std::sqrt(sum / double(rows_)) / double(width_);
  const auto factor = float(mean_deviation > 0 ? 1 / (deviations_in_a_unit * mean_deviation) : 1);
  const std::span<Scale> scaling = std::span(scaling_).subspan(instance * width_, width_);
  for (std::size_t k = 0; k < width_; ++k) scaling[k] = {.centre = float(means[k]), .factor = factor};
  for_each_feature([&](std::size_t k, float& value) { value = (value - scaling[k].centre) * factor; });
}

View DigitHead::features() const {
  return {features_.data(), body_.instances() == 1 ? Shape{rows_, width_} : Shape{body_.instances(), rows_, width_}};
}

std::vector<float> DigitHead::whole_parameters() const {
  std::vector<float> parameters;
  const auto append = [&](const std::vector<float>& part) {
    parameters.insert(parameters.end(), part.begin(), part.end());
  };
  for (std::size_t instance = 0; instance < body_.instances(); ++instance) {
    std::array parts{body_.network().with_parameters(body_.parameters(instance)),
                     head_.network().with_parameters(head_.parameters(instance))};
    std::vector<float>& weights = parts[1].links[0].weights;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const Scale& scale = scaling_[instance * width_ + i % width_];
      weights[i] *= scale.factor;
      parts[1].neurons[1].biases[i / width_] -= weights[i] * scale.centre;
    }
    for (const Network& part : parts) {
      for (const Links& entry : part.links) append(entry.weights);
    }
    for (const Network& part : parts) {
      for (const Neurons& group : part.neurons) append(group.biases);
    }
  }
  return parameters;
}

}  // namespace fascicle::studies
