#include "cuda/support.hpp"

#include <charconv>
#include <sstream>

#include "cuda/context.hpp"
#include "cuda/device_code.hpp"

namespace fascicle::cuda {
namespace {

/// CMAKE_CUDA_ARCHITECTURES, separated by spaces.
constexpr const char* built_for = FASCICLE_CUDA_ARCHITECTURES;

int driver_version() {
  int version = 0;  // stays 0 with no driver
  cudaDriverGetVersion(&version);
  return version;
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

/// Machine code runs on its own architecture, and on the later ones of the same major version.
bool has_machine_code(int architecture) {
  std::istringstream entries(built_for);
  for (std::string entry; entries >> entry;) {
    int built = 0;
    const std::string suffix = std::from_chars(entry.data(), entry.data() + entry.size(), built).ptr;
    if ((suffix.empty() || suffix == "-real") && built / 10 == architecture / 10 && built <= architecture) return true;
  }
  return false;
}

}  // namespace

std::string driver_problem() {
  const int driver = driver_version();
  if (driver == 0 || driver / 1000 >= CUDART_VERSION / 1000) return "";
  return fmt::format("NVIDIA's driver supports CUDA {}, and this build needs one for CUDA {}; update the driver",
                     version_text(driver), CUDART_VERSION / 1000);
}

std::string card_problem(int device, int architecture) {
  // Loading a kernel is the sure test, but it creates a context of hundreds of megabytes. So it is the last resort.
  if (has_machine_code(architecture)) return "";
  try {
    const OnCard card(device);
    check(load_smallest_kernel(), "loading a kernel");
    return "";
  } catch (const Error& error) {
    const std::string newer_driver =
        driver_version() < CUDART_VERSION
            ? fmt::format(", or install a driver for CUDA {}", version_text(CUDART_VERSION))
            : "";
    const std::string remedy = architecture < 75 ? "cards before Turing (sm_75) are not supported"
                                                 : fmt::format("build with CUDAARCHS={}{}", architecture, newer_driver);
    return fmt::format("{}. The card is sm_{} and this build is for {}; {}", error.what(), architecture, built_for,
                       remedy);
  }
}

}  // namespace fascicle::cuda
