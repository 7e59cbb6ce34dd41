#pragma once

namespace fascicle::bench {

/// Registers `fascicle train` under mpirun, if this build has MPI: two ranks against one, and the cost of a check.
void add_ranks();

}  // namespace fascicle::bench
