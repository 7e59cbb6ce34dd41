// Notices mpirun or srun, and only then loads MPI.
#pragma once

#include <cstddef>
#include <optional>

#include "cli/mpi_link.hpp"

namespace fascicle::cli {

/// What a launcher says of this process.
struct Launch {
  std::size_t rank = 0;
  std::size_t ranks = 0;  ///< 0 if it does not say
};

/// Nothing if the process is on its own, or if FASCICLE_MPI is "off".
[[nodiscard]] std::optional<Launch> find_launch();

/// Throws unless MPI is there and joins as many ranks as were launched.
[[nodiscard]] MpiLink& start_mpi(const Launch& launch);

}  // namespace fascicle::cli
