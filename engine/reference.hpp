#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "fascicle/batch.hpp"
#include "fascicle/network.hpp"

namespace fascicle {

/// One instance of a valid network in plain float64. It walks the Network, not the plan, and shares no formula with
/// the back ends, so that it can judge them. Inputs, targets and outputs are rows in the user's units.
class Reference {
 public:
  /// The network must outlive it.
  explicit Reference(const Network& network);
  ~Reference();

  /// In the layout of Batch::state.
  [[nodiscard]] std::size_t state_size() const;

  [[nodiscard]] std::vector<double> run(std::span<const double> parameters, std::span<const float> inputs,
                                        std::span<double> state) const;
  /// As Batch::loss.
  [[nodiscard]] double mse(std::span<const double> parameters, std::span<const float> inputs,
                           std::span<const float> targets) const;
  /// The mean loss of a sample, from zero state.
  [[nodiscard]] double objective(std::span<const double> parameters, std::span<const float> inputs,
                                 std::span<const float> targets, Loss loss) const;
  /// Of `objective`, by central differences.
  [[nodiscard]] std::vector<double> gradient(std::span<const double> parameters, std::span<const float> inputs,
                                             std::span<const float> targets, Loss loss) const;

 private:
  struct Graph;
  std::unique_ptr<const Graph> graph_;
};

}  // namespace fascicle
