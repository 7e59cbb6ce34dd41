#include "analysis/score.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/log_loss.hpp"
#include "analysis/network_kinds.hpp"
#include "fascicle/error.hpp"
#include "formats/prepare/class_rows.hpp"

namespace fascicle::analysis {

double sum_of_squared_differences(std::span<const float> a, std::span<const float> b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const bool both_undefined = std::isnan(a[i]) && std::isnan(b[i]);  // as where no rule of a fuzzy system fires
    if (!both_undefined) sum += std::pow(double(a[i]) - b[i], 2);
  }
  return sum;
}

std::optional<std::vector<std::uint32_t>> classes_in(std::span<const float> targets, std::size_t width) {
  if (std::ranges::count(targets, 0.0F) > 0 && std::ranges::count(targets, -1.0F) > 0) return std::nullopt;
  std::vector<float> plain(targets.begin(), targets.end());
  std::ranges::replace(plain, -1.0F, 0.0F);
  if (!formats::are_classes({plain.data(), {plain.size() / width, width}})) return std::nullopt;
  std::vector<std::uint32_t> classes;
  for (std::size_t i = 0; i < plain.size(); i += width) {
    classes.push_back(std::uint32_t(formats::class_of(std::span(plain).subspan(i, width))));
  }
  return classes;
}

std::uint32_t predicted_class(std::span<const float> outputs, bool signed_targets) {
  if (outputs.size() == 1 && signed_targets) return outputs[0] > 0 ? 1 : 0;
  return std::uint32_t(formats::class_of(outputs));
}

Score::Score(const Network& network)
    : width_(network.output_count()), map_(finds_winner(network)), recalls_(settles(network) && reconstructs(network)) {
  if (network.unsupervised && !reconstructs(network) && !map_) {
    throw Error("the network has no targets, so it needs an output for each input, or a winner");
  }
  classes_ = !map_ && !recalls_;
}

void Score::add(std::span<const float> outputs, std::span<const float> targets) {
  rows_ += outputs.size() / width_;
  if (!map_) squares_ += sum_of_squared_differences(outputs, targets);
  if (classes_) add_classes(outputs, targets);
  for (std::size_t i = 0; (map_ || recalls_) && i < outputs.size(); i += width_) {
    const std::span<const float> row = outputs.subspan(i, width_);
    if (recalls_ && std::ranges::equal(row, targets.subspan(i, width_))) ++recalled_;
    if (!map_) continue;
    distances_ += row[1];
    squares_ += double(row[1]) * row[1];
  }
}

void Score::add_classes(std::span<const float> outputs, std::span<const float> targets) {
  seen_zero_ |= std::ranges::count(targets, 0.0F) > 0;
  seen_minus_one_ |= std::ranges::count(targets, -1.0F) > 0;
  const std::optional<std::vector<std::uint32_t>> truths = classes_in(targets, width_);
  classes_ = truths && !(seen_zero_ && seen_minus_one_);
  for (std::size_t i = 0; classes_ && i < truths->size(); ++i) {
    const std::span<const float> row = outputs.subspan(i * width_, width_);
    predictions_.push_back({(*truths)[i], predicted_class(row, false), width_ == 1 ? row[0] : row[1] - row[0]});
    lowest_ = std::min(lowest_, std::ranges::min(row));
    highest_ = std::max(highest_, std::ranges::max(row));
    for (const Belief belief : {Belief::shares, Belief::signed_shares, Belief::logits}) {
      log_losses_.at(std::size_t(belief)) += log_loss_of(row, (*truths)[i], belief);
    }
  }
}

Metrics Score::metrics(const TrivialPredictor& trivial) const {
  const double mse = squares_ / double(rows_ * (map_ ? 1 : width_));
  Metrics metrics{rows_, mse, std::sqrt(mse), trivial.mse()};
  if (map_) metrics.quantisation_error = distances_ / double(rows_);
  if (recalls_) metrics.recalled = recalled_ / double(rows_);
  if (classes_) set_class_metrics(metrics);
  return metrics;
}

void Score::set_class_metrics(Metrics& metrics) const {
  std::vector<Prediction> predictions = predictions_;
  if (width_ == 1 && seen_minus_one_) {
    for (Prediction& prediction : predictions) prediction.predicted = predicted_class({&prediction.score, 1}, true);
  }
  const ClassMetrics found = class_metrics(std::move(predictions));
  const auto if_sound = [&](double figure) { return std::isfinite(metrics.mse) ? figure : NAN; };
  const Belief belief = belief_for(width_, lowest_, highest_, seen_minus_one_);
  metrics.accuracy = if_sound(found.accuracy);
  metrics.trivial_accuracy = found.majority;
  metrics.log_loss = if_sound(log_losses_.at(std::size_t(belief)) / double(rows_));
  if (width_ > 2) return;
  metrics.sensitivity = if_sound(found.sensitivity);
  metrics.precision = if_sound(found.precision);
  metrics.auc = if_sound(found.auc);
}

}  // namespace fascicle::analysis
