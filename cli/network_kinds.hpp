// What sets apart the networks that have no targets, and data whose samples are patches.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "fascicle/fascicle.hpp"
#include "studies/network_kinds.hpp"

namespace fascicle::cli {

using studies::finds_winner;
using studies::has_delays;
using studies::has_windows;
using studies::reconstructs;
using studies::settles;

/// A Hopfield net's low and high one.
using States = std::array<float, 2>;
[[nodiscard]] std::optional<States> states_of(const Network& network);
/// Whether the data has a value that is neither.
bool warn_of_other_states(const States& states, const Data& data);

/// `{}` if the data has none.
[[nodiscard]] View targets_of(const Data& data);
/// A copy of so many samples, `step` apart, each as a row of its own even if it is a patch.
[[nodiscard]] Data some_rows(const Data& data, std::size_t first, std::size_t count, std::size_t step = 1);
/// Rows of inputs after the network's scaling.
[[nodiscard]] std::vector<float> in_network_units(const Network& network, std::vector<float> inputs);

}  // namespace fascicle::cli
