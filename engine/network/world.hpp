#pragma once

#include <memory>
#include <string>

#include "engine/expression/inliner.hpp"
#include "fascicle/environment.hpp"

namespace fascicle::engine {

/// An Environment, compiled and checked.
struct World {
  /// A length is counted in a float.
  static constexpr int max_steps = 1 << 24;
  /// The calls of its functions, which tell their random numbers apart.
  enum Site : std::uint8_t { reset_site, first_observe_site, step_site, next_observe_site, unused_site };

  World(std::string source, const expr::Constants& changes);

  static const std::shared_ptr<const World>& of(const Environment& environment) { return environment.world_; }

  [[nodiscard]] int states() const { return static_cast<int>(reset.results.size()); }
  [[nodiscard]] int observations() const { return static_cast<int>(observe.results.size()); }
  [[nodiscard]] int actions() const { return static_cast<int>(step.parameters.size()) - states(); }

  /// Throws unless a network with these numbers of inputs and outputs can act here.
  void require_fit(std::size_t inputs, std::size_t outputs) const;

  std::string text;
  expr::Block syntax;  ///< for the reference
  expr::Constants changes;
  expr::Constants constants;
  int steps = 0;
  expr::Function reset;
  expr::Function observe;
  expr::Function step;  ///< gives the new state, the reward, and whether the episode has ended
};

}  // namespace fascicle::engine
