#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/runtime/rng.hpp"
#include "fascicle/batch.hpp"
#include "fascicle/network.hpp"

namespace fascicle {
namespace reference {
struct Frame;
struct Wiring;
}  // namespace reference

/// One instance of a valid network in plain float64. It walks the Network, not the plan, and shares no formula with the
/// back ends, so that tests can check them against it. Inputs, targets and outputs are rows in the user's units. Empty
/// targets mean what they do in Batch.
class Reference {
 public:
  /// With `bfloat16`, both operands of each product in a dense entry or a convolution are rounded, if the target sums
  /// products: weights and source outputs going forward, weights and deltas going back, and deltas and source outputs
  /// in the weight gradient. Such a target's bias gradient sums the rounded deltas. All else stays exact, listed links
  /// too.
  enum class Operands : std::uint8_t { exact, bfloat16 };

  /// The network must outlive this object. If it has faults, it must come from Batch::network, which has resolved them.
  /// The seed is the batch's.
  explicit Reference(const Network& network, std::uint64_t seed = 1, std::size_t instance = 0,
                     Operands operands = Operands::exact);
  ~Reference();

  /// Selects the random numbers of formulas, which by default are those of this instance in a batch's first call.
  void draw_as(int instance, int epoch) { key_ = {key_.seed, instance, epoch}; }

  /// The size of an instance's state, which has the layout of Batch::state.
  [[nodiscard]] std::size_t state_size() const;

  [[nodiscard]] std::vector<double> run(std::span<const double> parameters, std::span<const float> inputs,
                                        std::span<double> state) const;
  /// As Batch::loss.
  [[nodiscard]] double mse(std::span<const double> parameters, std::span<const float> inputs,
                           std::span<const float> targets) const;
  /// The mean loss of a sample, from zero state.
  [[nodiscard]] double objective(std::span<const double> parameters, std::span<const float> inputs,
                                 std::span<const float> targets, Loss loss, double quantile = 0.5) const;
  /// The gradient of `objective`, by a reverse pass. It is 0 for frozen and stuck parameters.
  [[nodiscard]] std::vector<double> gradient(std::span<const double> parameters, std::span<const float> inputs,
                                             std::span<const float> targets, Loss loss, double quantile = 0.5) const;

  struct Derivatives {
    std::vector<double> by_parameters;
    std::vector<double> by_inputs;
  };
  /// As Batch::backward.
  [[nodiscard]] Derivatives backward(std::span<const double> parameters, std::span<const float> inputs,
                                     std::span<const float> by_outputs) const;

 private:
  /// Adds a loss's derivative by one output to `by`. `i` counts the outputs of all rows, and `column` those of this
  /// frame.
  using OutputDerivative =
      std::function<void(std::size_t i, std::size_t column, const reference::Frame& frame, reference::Frame& by)>;
  /// Backpropagation through time from zero state, summed over the samples.
  [[nodiscard]] Derivatives differentiate(std::span<const double> parameters, std::span<const float> inputs,
                                          const OutputDerivative& add_output) const;
  /// As `run`, but the outputs are in the network's units.
  [[nodiscard]] std::vector<double> unscaled_outputs(std::span<const double> parameters, std::span<const float> inputs,
                                                     std::span<double> state) const;

  struct Miss {
    std::size_t column;
    double output;  ///< in the network's units
    double target;  ///< in the user's units
  };
  /// Returns each output with its target, for a run from zero state.
  [[nodiscard]] std::vector<Miss> misses(std::span<const double> parameters, std::span<const float> inputs,
                                         std::span<const float> targets) const;

  const Network* network_;
  engine::DrawKey key_;
  Operands operands_;
  std::unique_ptr<const reference::Wiring> wiring_;
};

}  // namespace fascicle
