#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fascicle/array.hpp"

namespace fascicle {
namespace engine {
struct World;
}

/// The names of the built-in environments.
[[nodiscard]] std::vector<std::string> environments();

/// A world for networks to act in: a text in the expression language that defines `steps`, `reset`, `observe` and
/// `step`. It is immutable, and cheap to copy.
class Environment {
 public:
  /// `source` is a built-in environment's name, a text of several lines, or else a file. `constants` replaces the
  /// values of names that the text assigns at its top level.
  explicit Environment(const std::string& source, const std::map<std::string, double>& constants = {});

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const std::map<std::string, double>& constants() const;
  /// The length of the longest episode.
  [[nodiscard]] std::size_t steps() const;
  /// The parameters of `step`: first those of the state, and then the actions, which are the network's outputs.
  [[nodiscard]] std::vector<std::string> state_names() const;
  [[nodiscard]] std::vector<std::string> action_names() const;
  /// The number of values that `observe` gives, which are the network's inputs.
  [[nodiscard]] std::size_t observations() const;

 private:
  friend struct engine::World;
  std::shared_ptr<const engine::World> world_;
};

struct RolloutOptions {
  std::size_t episodes = 0;  ///< for each instance; 0 for as many as `starts` has, or else 1
  std::uint64_t seed = 1;    ///< of the starts and all other random numbers. Every instance meets the same ones
  std::size_t steps = 0;     ///< the longest episode; 0 for the environment's
  View starts{};             ///< [episodes, state], in place of what `reset` gives
  bool trajectories = false;
};

/// How each instance did in each episode.
struct Rollout {
  std::size_t episodes = 0;
  std::vector<float> returns;          ///< [instances, episodes]: the sum of the rewards, the ending step's included
  std::vector<std::uint32_t> lengths;  ///< [instances, episodes]
  std::vector<float> final_states;     ///< [instances, episodes, state]
  /// If asked for, [instances, episodes, steps, state + actions + 1]: the state that each step began with, its actions
  /// and its reward. It is NaN after an episode's end.
  std::vector<float> trajectories;
};

}  // namespace fascicle
