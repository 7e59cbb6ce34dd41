#pragma once

#include "fascicle/network.hpp"

namespace fascicle::engine {

/// Checks the faults, and gives the network the links that they add, with their weights left to be drawn. The faults
/// themselves stay, for FixedParameters to resolve.
Network with_added_links(Network network);

}  // namespace fascicle::engine
