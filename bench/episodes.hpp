#pragma once

#include <string>
#include <vector>

namespace fascicle::bench {

/// Registers episodes/* on these devices: whole swing-up episodes, none of which ends early.
void add_episodes(const std::vector<std::string>& devices);

}  // namespace fascicle::bench
