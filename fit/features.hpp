// The fixed first layers of a member, which turn a table's inputs into features that an MLP learns well from.
#pragma once

#include <cstddef>
#include <vector>

#include "fascicle/data.hpp"

namespace fascicle::fitting {

/// A frozen network with two groups of outputs. "smooth" has each input, robustly scaled and with its outliers
/// squashed. "bins" has up to `bins` ramps from -`height` to `height` for each numeric input, which together are a
/// piecewise-linear encoding of it; the group is left out if there are none.
Network feature_network(const Data& data, std::size_t bins, float height);

/// The inputs with more than two values, which are those that get bins.
std::size_t count_numeric_inputs(const Data& data);

/// The same columns, with a median for each if they had no encoding, so that a new row may have gaps.
Columns with_medians(Columns columns, const Data& data);

}  // namespace fascicle::fitting
