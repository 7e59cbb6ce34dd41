// The log-loss of outputs that need not be probabilities.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fascicle::analysis {

/// What a classifier's outputs stand for. Shares lie between 0 and 1, and signed shares between -1 and 1.
enum class Belief : std::uint8_t { shares, signed_shares, logits };

/// How to read outputs that range from `lowest` to `highest`. `signed_targets` are written with -1 and 1.
[[nodiscard]] Belief belief_for(std::size_t outputs, float lowest, float highest, bool signed_targets);

/// -ln of the probability that one row of outputs gives to the true class. Shares are clipped to their range.
[[nodiscard]] double log_loss_of(std::span<const float> outputs, std::size_t truth, Belief belief);

}  // namespace fascicle::analysis
