#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fascicle/batch.hpp"
#include "fascicle/environment.hpp"
#include "fascicle/train.hpp"

namespace fascicle {

struct EvolveOptions {
  std::string trainer = "es";                ///< one of `searches()`
  std::map<std::string, double> settings{};  ///< by the names that `searches()` gives

  std::size_t generations = 300;  ///< in all, those before a restored state included
  double time = 0;                ///< seconds; 0 for no limit
  std::optional<double> goal{};   ///< stop once the test episodes' mean return is this high
  std::size_t check_every = 10;   ///< generations between tests, and looks at the limits

  std::size_t episodes = 8;         ///< for each candidate in a generation
  std::size_t test_episodes = 100;  ///< on which the search's centre is tested at each check
  std::size_t steps = 0;            ///< the longest episode; 0 for the environment's

  /// Scales the inputs by the observations' running mean and deviation. A network that already has weights or an input
  /// scaling keeps its inputs as they are.
  bool normalise = true;
};

/// Where an evolution stands.
struct EvolveResult {
  std::size_t generations = 0;
  std::size_t steps = 0;  ///< that the candidates have taken in the environment
  double seconds = 0;
  std::string stopped;  ///< generations, time, goal, diverged or interrupted; empty while it goes on
  /// Of the best network so far. At a check it is that on the test episodes, and at the end that on as many fresh ones.
  float mean_return = 0;

  // These have a value for each check so far.
  std::vector<std::size_t> checks;        ///< the generations done
  std::vector<float> test_returns;        ///< the centre's mean return on the test episodes
  std::vector<float> population_returns;  ///< the mean of the candidates' mean returns, of those that are finite
};

/// Searches for the weights with the highest mean return in an environment. The batch's instances are the candidates,
/// and it must outlive this object. If it is a Part, all parts make each call together.
class Evolution {
 public:
  Evolution(Batch& batch, Environment environment, EvolveOptions options = {});
  Evolution(Evolution&&) noexcept;
  Evolution& operator=(Evolution&&) noexcept;
  ~Evolution();

  /// Evolves until a limit is reached, or `on_check` returns false. Then the batch's best instance, number 0, is the
  /// network that did best on the test episodes, and the batch has its input scaling.
  EvolveResult run(const std::function<bool(const EvolveResult&)>& on_check = {});
  /// That network as it stands, with its weights and its input scaling.
  [[nodiscard]] Network best() const;

  /// All that an evolution with the same network, environment, seed and options needs to go on to the same bits.
  [[nodiscard]] TrainerState state() const;
  void restore(const TrainerState& state);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

EvolveResult evolve(Batch& batch, const Environment& environment, EvolveOptions options = {});

}  // namespace fascicle
