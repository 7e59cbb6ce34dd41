#pragma once

#include <cstddef>
#include <vector>

#include "fascicle/fascicle.hpp"

namespace fascicle::studies {

inline constexpr std::size_t head_neurons = 128;

/// The dense layers on top of frozen convolutions, in every instance. Their inputs, the features, are computed once.
class DigitHead {
 public:
  /// Of a large committee's labelled images it takes only the first, so that the features fit in 256 MB.
  DigitHead(Batch& body, const Data& labelled, bool standardises);

  [[nodiscard]] Batch& batch() { return head_; }
  [[nodiscard]] View features() const;
  [[nodiscard]] std::size_t rows() const { return rows_; }

  /// Those of the convolutions and the head as one network, whose first dense layer also does the standardising.
  [[nodiscard]] std::vector<float> whole_parameters() const;

 private:
  void standardise(std::size_t instance);

  Batch& body_;
  std::size_t width_;
  std::size_t rows_;
  Batch head_;
  std::vector<float> features_;  // [instances, rows, width]
  std::vector<Scale> scaling_;   // [instances, width]
};

}  // namespace fascicle::studies
