// The reference has no swarms, so these hold the operations on them against the standard library and plain sums.
#pragma once

#include "tests/support/paths.hpp"

namespace fascicle::test {

/// A SelectOp's ranks, leaders, records and clocks, for losses with and without ties, infinities and NaNs.
void expect_ranks(const TestPath& path, int swarms, int particles);

/// A MomentsOp's sums, and that a second launch gives the same bits.
void expect_moments(const TestPath& path, int swarms, int particles, int interleave);

/// What a search and its batch call the best, after fitnesses that are told on the device.
void expect_best_candidates(const TestPath& path, std::size_t candidates);

}  // namespace fascicle::test
