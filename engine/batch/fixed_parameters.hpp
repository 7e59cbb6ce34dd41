#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/runtime/instance_array.hpp"

namespace fascicle::engine {

/// Whether its outcome differs from instance to instance.
inline bool is_drawn(const Fault& fault) { return fault.kind == Fault::Kind::flip || fault.kind == Fault::Kind::noise; }

/// The parts of the instances' vectors that nothing may change: frozen parameters, stuck weights, and the pins of stuck
/// neurons.
class FixedParameters {
 public:
  FixedParameters() = default;
  /// For a network that has its added links. Its faults count instances as the job does, and all below as the part.
  FixedParameters(const Network& network, const Plan& plan, const Part& part);

  [[nodiscard]] bool has_faults() const { return !writes_.empty(); }
  [[nodiscard]] bool fixes_anything() const { return has_faults() || !frozen_.empty(); }

  [[nodiscard]] bool freezes_all() const { return !frozen_.empty() && std::ranges::count(frozen_, false) == 0; }

  /// Makes an instance's faults in its starting weights. Instances may go side by side, and each goes once.
  void apply_faults(int instance, std::uint64_t seed, StridedSpan elements, std::vector<Fault>& outcomes) const;
  /// Leaves in the network only stuck and removed things. `outcomes` are from `apply_faults`, in the instances' order.
  static void resolve(Network& network, std::span<const Fault> outcomes, std::size_t instances);

  /// Writes the stuck values again, to the instances [first, end) of vectors that have `copies` for each.
  void impose(InstanceArray& vectors, int first, int end, int copies = 1) const;
  void impose(int instance, StridedSpan elements) const;
  /// Sets what is fixed to 1.
  void mark(InstanceArray& mask, const Plan& plan, int copies) const;
  /// Copies what is fixed from one row of flat parameters to another, or with no row to copy from sets it to 0.
  void keep_fixed(int instance, std::span<const float> from, std::span<float> to) const;

 private:
  /// What a fault does at one position. They are sorted by instance, those of all first.
  struct Write {
    int instance;  ///< or none for all
    int order;     ///< the fault's in the network
    int position;
    int flat;  ///< or none for a pin
    Fault fault;
  };

  /// The instance's, in their order.
  template <typename Visitor>
  void each_write(int instance, const Visitor& visit) const;

  int first_ = 0;
  std::vector<Write> writes_;
  std::vector<bool> frozen_;  // by flat parameter; empty if none is
};

}  // namespace fascicle::engine
