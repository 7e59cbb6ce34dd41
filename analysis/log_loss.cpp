#include "analysis/log_loss.hpp"

#include <algorithm>
#include <cmath>

namespace fascicle::analysis {

Belief belief_for(std::size_t outputs, float lowest, float highest, bool signed_targets) {
  constexpr float rounding = 1e-5F;
  const bool in_range = lowest >= (signed_targets ? -1.0F : 0.0F) - rounding && highest <= 1 + rounding;
  // A single output is judged by the middle of the targets' range, so it is never a logit.
  if (outputs > 1 && !in_range) return Belief::logits;
  return signed_targets ? Belief::signed_shares : Belief::shares;
}

double log_loss_of(std::span<const float> outputs, std::size_t truth, Belief belief) {
  constexpr double least_probability = 1e-15;
  const float highest = std::ranges::max(outputs);
  const auto weight_of = [&](float output) -> double {
    if (belief == Belief::logits) return std::exp(output - highest);
    return std::clamp<double>(belief == Belief::signed_shares ? (output + 1.0) / 2 : output, 0, 1);
  };
  double probability = 0;
  if (outputs.size() == 1) {
    probability = truth == 1 ? weight_of(outputs[0]) : 1 - weight_of(outputs[0]);
  } else {
    double sum = 0;
    for (const float output : outputs) sum += weight_of(output);
    probability = sum == 0 ? 1 / double(outputs.size()) : weight_of(outputs[truth]) / sum;
  }
  return -std::log(std::max(probability, least_probability));
}

}  // namespace fascicle::analysis
