// What a campaign ranks its faults by.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "fascicle/batch.hpp"

namespace fascicle::analysis {

class Measure {
 public:
  /// Makes the batch of one member of the ensemble. Each of its instances is a trial.
  using MemberBatch = std::function<Batch(std::size_t member)>;

  virtual ~Measure() = default;

  [[nodiscard]] virtual bool higher_is_better() const = 0;
  /// The floats that `of_trials` holds for each trial. They limit the size of a batch.
  [[nodiscard]] virtual std::size_t floats_per_trial() const = 0;
  /// Returns each trial's value, and sets `path` to what ran. A single network is an ensemble of one. The first call is
  /// for the baseline: one trial without faults.
  [[nodiscard]] virtual std::vector<float> of_trials(std::size_t members, const MemberBatch& batch_of, Path& path) = 0;
};

}  // namespace fascicle::analysis
