// What `rollout` and `evolve` share: an environment, a model that fits it, and a table of trajectories.
#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "fascicle/fascicle.hpp"
#include "formats/models/shards.hpp"

namespace fascicle::cli {

[[nodiscard]] Options environment_options();
/// MODEL, ENVIRONMENT and their options.
[[nodiscard]] Options episode_options();

struct EpisodeSetup {
  Environment environment;
  Model model;
  std::size_t steps;  ///< of the longest episode
};

/// A short form takes its open sizes from the environment. Its layers are by default tanh, and its outputs linear. The
/// model has the parameters of the chosen instances only.
[[nodiscard]] EpisodeSetup open_episodes(Arguments arguments, const formats::ChooseShard& choose);

/// The names of the columns of Rollout::trajectories.
[[nodiscard]] std::vector<std::string> trajectory_columns(const Environment& environment);

}  // namespace fascicle::cli
