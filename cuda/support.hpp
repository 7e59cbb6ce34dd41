#pragma once

// Whether this build can use the driver and the cards that it finds.

#include <string>

namespace fascicle::cuda {

/// Why the installed driver cannot be used; empty if it can, or if none is installed.
std::string driver_problem();

/// Why a card of sm_`architecture` cannot run the built-in kernels; empty if it can.
std::string card_problem(int device, int architecture);

}  // namespace fascicle::cuda
