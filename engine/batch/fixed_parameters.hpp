#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/runtime/instance_array.hpp"

namespace fascicle::engine {

/// Whether the fault is a flip or noise, whose outcome differs from instance to instance.
inline bool is_drawn(const Fault& fault) { return fault.kind == Fault::Kind::flip || fault.kind == Fault::Kind::noise; }

/// The positions of the instances' vectors that nothing may change: frozen parameters, stuck weights, and the flags and
/// values of stuck neurons.
class FixedParameters {
 public:
  FixedParameters() = default;
  /// The network must already have the links that its faults add. Its faults number the instances of the whole job,
  /// while the methods below number those of this part.
  FixedParameters(const Network& network, const Plan& plan, const Part& part);

  [[nodiscard]] bool has_faults() const { return !writes_.empty(); }
  [[nodiscard]] bool fixes_anything() const { return has_faults() || !frozen_.empty(); }

  [[nodiscard]] bool freezes_all() const { return !frozen_.empty() && std::ranges::count(frozen_, false) == 0; }

  /// Applies an instance's faults to its initial weights, and appends the results of flips and noise to `outcomes`.
  /// Call it once for each instance. Different instances may run in parallel.
  void apply_faults(int instance, std::uint64_t seed, StridedSpan elements, std::vector<Fault>& outcomes) const;
  /// Rewrites the network's faults so that all are of the kinds stuck and remove. `outcomes` come from `apply_faults`,
  /// in the order of the instances.
  static void resolve(Network& network, std::span<const Fault> outcomes, std::size_t instances);

  /// Writes the stuck values again for the instances [first, end). `vectors` has `copies` vectors for each instance.
  void impose(InstanceArray& vectors, int first, int end, int copies = 1) const;
  void impose(int instance, StridedSpan elements) const;
  /// Sets the mask to 1 at each fixed position.
  void mark(InstanceArray& mask, const Plan& plan, int copies) const;
  /// Copies the fixed parameters from one flat row to another. If `from` is empty, it sets them to 0.
  void keep_fixed(int instance, std::span<const float> from, std::span<float> to) const;

 private:
  /// What one fault writes at one position. Writes are sorted by instance, after those that apply to all instances.
  struct Write {
    int instance;  ///< or `none` for all instances
    int order;     ///< the fault's index in Network::faults
    int position;
    int flat;  ///< or `none` for a stuck neuron's flag or value
    Fault fault;
  };

  /// Visits the writes that apply to an instance, in the order of their faults.
  template <typename Visitor>
  void each_write(int instance, const Visitor& visit) const;

  int first_ = 0;
  std::vector<Write> writes_;
  std::vector<bool> frozen_;  // by flat parameter; empty if nothing is frozen
};

}  // namespace fascicle::engine
