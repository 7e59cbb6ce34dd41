#include "cli/mpi/mpi_link.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>
#include <string_view>

#include "fascicle/error.hpp"

namespace fascicle::cli {
namespace {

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
