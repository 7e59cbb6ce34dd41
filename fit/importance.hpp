#pragma once

#include <cstdint>
#include <vector>

#include "fit/held_out.hpp"

namespace fascicle::fitting {

/// Permutation importance: for each input column, how much the out-of-fold loss of the members' mean rises when the
/// column's cells are shuffled among the rows. A column's indicators move together. The members must have an encoding.
std::vector<float> column_importance(Batch& members, const HeldOut& held_out);

}  // namespace fascicle::fitting
