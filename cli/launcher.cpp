#include "cli/launcher.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "fascicle/error.hpp"

namespace fascicle::cli {
namespace {

// The variables with the rank and the number of ranks: Open MPI's, MPICH's, srun's, and any PMIx launcher's. The inner
// launcher comes first, since mpirun may run within srun. A batch script's own SLURM_NTASKS starts no ranks.
constexpr std::array<std::array<const char*, 2>, 4> launchers{{{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                               {"PMI_RANK", "PMI_SIZE"},
                                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                                                               {"PMIX_RANK", nullptr}}};

std::optional<std::size_t> number_in_variable(const char* name) {
  const char* const text = std::getenv(name);
  return text == nullptr ? std::nullopt : std::optional(std::strtoul(text, nullptr, 10));
}

[[noreturn]] void refuse_launch(std::string_view reason) {
  throw Error(
      fmt::format("was started as one of several ranks, but {}; FASCICLE_MPI=off runs each on its own", reason));
}

std::filesystem::path mpi_module() {
  const std::filesystem::path folder = std::filesystem::canonical("/proc/self/exe").parent_path();
  const std::filesystem::path beside = folder / "fascicle-mpi.so";
  const std::filesystem::path installed = (folder / FASCICLE_MODULE_FOLDER / beside.filename()).lexically_normal();
  if (exists(beside)) return beside;
  if (exists(installed)) return installed;
  refuse_launch(fmt::format("this build has no MPI: install libopenmpi-dev and build again, to get {} or {}",
                            beside.string(), installed.string()));
}

}  // namespace

std::optional<Launch> find_launch() {
  if (const char* const wish = std::getenv("FASCICLE_MPI"); wish != nullptr && std::string_view(wish) == "off")
    return std::nullopt;
  for (const auto& [rank_variable, count_variable] : launchers) {
    const std::optional<std::size_t> rank = number_in_variable(rank_variable);
    const std::optional<std::size_t> ranks = count_variable == nullptr ? 0 : number_in_variable(count_variable);
    if (rank && ranks) return *ranks == 1 ? std::nullopt : std::optional(Launch{*rank, *ranks});
  }
  return std::nullopt;
}

MpiLink& start_mpi(const Launch& launch) {
  // Open MPI's own plug-ins expect its symbols to be global.
  void* const module = dlopen(mpi_module().c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* const start = module == nullptr ? nullptr : dlsym(module, "fascicle_start_mpi");
  if (start == nullptr) refuse_launch(fmt::format("MPI cannot be loaded ({})", dlerror()));
  MpiLink& link = *reinterpret_cast<decltype(&fascicle_start_mpi)>(start)();
  if (launch.ranks == 0 || launch.ranks == std::size_t(link.ranks)) return link;
  link.finish();
  refuse_launch(
      fmt::format("MPI joins {} of the {}: use the mpirun of the MPI that it was built with, or srun --mpi=pmix",
                  link.ranks, launch.ranks));
}

}  // namespace fascicle::cli
