#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "engine/batch/device_batch.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {

/// What a search starts from.
struct SearchStart {
  const engine::DeviceBatch& candidates;
  /// One instance, with the search's seed and its starting point. It must outlive the strategy.
  engine::DeviceBatch& centre;
  const TrainerSpec& spec;
  const TrainOptions& options;  ///< they must outlive the strategy too
  /// The lowest and highest value of each flat parameter, which are infinite if it is fixed. Empty if there are none.
  std::array<std::vector<float>, 2> bounds;
};

/// How a Search draws its candidates, and learns from the order of their losses. Callers hold the centre's stream
/// order.
class Strategy {
 public:
  /// Where a generation lies on the device.
  struct Generation {
    engine::Layout layout{};
    engine::Address vectors = nullptr;
    bool flat = true;  ///< the vectors are rows of flat parameters, and otherwise laid out like the candidates' weights
    engine::Address losses = nullptr;  ///< one for each candidate, which the caller writes before `learn`
  };

  virtual ~Strategy() = default;

  [[nodiscard]] virtual Generation generation() const = 0;
  /// Draws the generation with this number. Until `learn`, a further call draws the same one.
  virtual void propose(std::size_t number) = 0;
  virtual void learn() = 0;

  [[nodiscard]] virtual std::vector<float> centre() = 0;
  /// One for each flat parameter.
  [[nodiscard]] virtual std::vector<float> deviation() = 0;
  virtual void set_deviation(std::span<const float> deviation) = 0;

  /// Each candidate's lowest loss so far, if the strategy compares new losses with those.
  [[nodiscard]] virtual std::vector<float> records() { return {}; }
  virtual void set_records(std::span<const float> /*records*/) {}

  virtual void save(TrainerState& state) = 0;
  virtual void restore(const TrainerState& state) = 0;
};

struct SearchKind {
  TrainerSpec spec;
  std::unique_ptr<Strategy> (*make)(const SearchStart&);
};

/// es or pso: the epoch of the trainer of that name, with the caller's losses in place of its pass.
std::unique_ptr<Strategy> device_strategy(const SearchStart& start);
/// cma or sep-cma.
std::unique_ptr<Strategy> covariance_adaptation(const SearchStart& start);
std::unique_ptr<Strategy> genetic_algorithm(const SearchStart& start);

}  // namespace fascicle::training
