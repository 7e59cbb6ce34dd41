// Finds a specimen's neurons and weights by the numbers that faults use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fascicle/network.hpp"

namespace fascicle::analysis {

[[nodiscard]] std::size_t number_of(const Network& network, const std::string& group);

class FaultNumbering {
 public:
  explicit FaultNumbering(const Network& network);

  [[nodiscard]] std::size_t first(std::size_t group) const { return firsts_[group]; }
  [[nodiscard]] std::size_t group_of(std::size_t neuron) const;
  [[nodiscard]] std::size_t neurons() const { return neurons_; }

 private:
  std::vector<std::size_t> firsts_;
  std::vector<std::size_t> order_;  // of the groups, inputs first
  std::size_t neurons_ = 0;
};

class WeightIndex {
 public:
  struct Weight {
    std::array<std::uint32_t, 2> link;  ///< as Network::weighted_links has it
    float value;
  };

  explicit WeightIndex(const Network& specimen);

  /// Those of the fault's link: more than one if the network has it twice, and none if it only shares another's.
  [[nodiscard]] std::span<const Weight> of(const Fault& fault) const;

 private:
  std::vector<Weight> weights_;  // by link
};

}  // namespace fascicle::analysis
