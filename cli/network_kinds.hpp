// What sets apart the networks that have no targets, and data whose samples are patches.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "analysis/network_kinds.hpp"
#include "analysis/rows.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

using analysis::finds_winner;
using analysis::has_delays;
using analysis::has_windows;
using analysis::in_network_units;
using analysis::reconstructs;
using analysis::settles;
using analysis::some_rows;

/// A Hopfield net's low and high one.
using States = std::array<float, 2>;
[[nodiscard]] std::optional<States> states_of(const Network& network);
/// Whether the data has a value that is neither.
bool warn_of_other_states(const States& states, const Data& data);

/// `{}` if the data has none.
[[nodiscard]] View targets_of(const Data& data);

}  // namespace fascicle::cli
