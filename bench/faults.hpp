#pragma once

#include <string>
#include <vector>

namespace fascicle::bench {

/// Registers the removal of every single link of a 784-32-10 network over 1,000 digits, on these devices and on FANN.
void add_fault_campaigns(const std::vector<std::string>& devices);

}  // namespace fascicle::bench
