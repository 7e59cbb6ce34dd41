#include "cli/mpi/launcher.hpp"

#include <array>
#include <string_view>

#include "formats/io/text.hpp"

namespace fascicle::cli {
namespace {

// The variables with the rank and the number of ranks: Open MPI's, MPICH's, srun's, and any PMIx launcher's. The inner
// launcher comes first, since mpirun may run within srun. A batch script's own SLURM_NTASKS starts no ranks.
constexpr std::array<std::array<const char*, 2>, 4> launchers{{{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                               {"PMI_RANK", "PMI_SIZE"},
                                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                                                               {"PMIX_RANK", nullptr}}};

}  // namespace

std::optional<Launch> find_launch(const std::function<const char*(const char*)>& variable) {
  const auto text_of = [&](const char* name) { return std::string_view(variable(name) ? variable(name) : ""); };
  if (text_of("FASCICLE_MPI") == "off") return std::nullopt;
  for (const auto& [rank_variable, count_variable] : launchers) {
    const std::optional<std::size_t> rank = formats::to_count(text_of(rank_variable));
    const std::optional<std::size_t> ranks = count_variable == nullptr ? 0 : formats::to_count(text_of(count_variable));
    if (rank && ranks) return *ranks == 1 ? std::nullopt : std::optional(Launch{*rank, *ranks});
  }
  return std::nullopt;
}

}  // namespace fascicle::cli
