#pragma once

#include <string>
#include <vector>

namespace fascicle::bench {

/// Registers es/CANDIDATESxPARAMETERS on these devices: one `ask` and one `tell`, with the fitnesses on the device.
void add_searches(const std::vector<std::string>& devices);

}  // namespace fascicle::bench
