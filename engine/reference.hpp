#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "fascicle/batch.hpp"
#include "fascicle/network.hpp"

namespace fascicle {
namespace reference {
struct Wiring;
}

/// One instance of a valid network in plain float64. It walks the Network, not the plan, and shares no formula with
/// the back ends, so that it can judge them. Inputs, targets and outputs are rows in the user's units.
/// Empty targets are as in Batch.
class Reference {
 public:
  /// The network must outlive it, and if it has faults be Batch::network. The seed is the batch's.
  explicit Reference(const Network& network, std::uint64_t seed = 1, std::size_t instance = 0);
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
  /// Of `objective` along one parameter, by central differences; 0 if that is frozen or stuck.
  [[nodiscard]] double slope(std::span<const double> parameters, std::size_t parameter, std::span<const float> inputs,
                             std::span<const float> targets, Loss loss) const;
  [[nodiscard]] std::vector<double> gradient(std::span<const double> parameters, std::span<const float> inputs,
                                             std::span<const float> targets, Loss loss) const;

 private:
  struct Miss {
    std::size_t column;
    double output;  ///< in the network's units
    double target;  ///< in the user's
  };
  /// All that a loss compares, from zero state.
  [[nodiscard]] std::vector<Miss> misses(std::span<const double> parameters, std::span<const float> inputs,
                                         std::span<const float> targets) const;

  const Network* network_;
  std::uint64_t seed_;
  std::unique_ptr<const reference::Wiring> wiring_;
};

}  // namespace fascicle
