// The passes of a network that acts in an environment. An episode is a sequence, and it reads no data but its start.
#pragma once

#include <cstdint>

#include "engine/lower/pass.hpp"
#include "engine/network/world.hpp"

namespace fascicle::engine {

/// What an episode leaves in the outputs.
enum class EpisodeRecord : std::uint8_t {
  /// Three arrays by sequence: the returns, the lengths and the final states.
  results,
  /// A row for each time step: the return, length and state so far, then the step's own state, actions and reward.
  trajectories,
  /// It adds the length to an array by sequence, and the loss is the mean return over the most steps.
  fitness,
  /// The same, but an observation x becomes (x - centre) * factor, by the centres and then the factors that follow each
  /// start. After the length come the sums of those, and then the sums of their squares.
  normalised_fitness
};

/// Gives a row for each episode: its start, and after that the first `appended` weights.
Pass reset_pass(const World& world, int appended);

Pass episode_pass(const Plan& plan, const World& world, EpisodeRecord record);

/// The floats that an episode leaves, or with trajectories each time step.
int record_width(const World& world, EpisodeRecord record);

}  // namespace fascicle::engine
