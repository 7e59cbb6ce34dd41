#pragma once

#include "studies/digits.hpp"

namespace fascicle::studies {

/// By the first instance of `body`, the convolutions that were pretrained.
[[nodiscard]] DigitsResult::Reconstruction reconstruction_by(const Pretrained& learnt, const Batch& body, View images);

}  // namespace fascicle::studies
