// Notices mpirun or srun.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>

namespace fascicle::cli {

/// What a launcher says of this process.
struct Launch {
  std::size_t rank = 0;
  std::size_t ranks = 0;  ///< 0 if it does not say
};

/// Nothing if the process is on its own, or if FASCICLE_MPI is "off". `variable` answers as getenv does.
[[nodiscard]] std::optional<Launch> find_launch(const std::function<const char*(const char*)>& variable);

}  // namespace fascicle::cli
