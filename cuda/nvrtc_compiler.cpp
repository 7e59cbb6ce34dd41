#include "cuda/nvrtc_compiler.hpp"

#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "gpu/dynamic_library.hpp"
#include "gpu/kernel_cache.hpp"

namespace fascicle::cuda {
namespace {

struct Nvrtc {
  gpu::DynamicLibrary library{fmt::format("libnvrtc.so.{}", CUDART_VERSION / 1000)};
  FASCICLE_IMPORT(nvrtcCompileProgram);
  FASCICLE_IMPORT(nvrtcCreateProgram);
  FASCICLE_IMPORT(nvrtcDestroyProgram);
  FASCICLE_IMPORT(nvrtcGetCUBIN);
  FASCICLE_IMPORT(nvrtcGetCUBINSize);
  FASCICLE_IMPORT(nvrtcGetErrorString);
  FASCICLE_IMPORT(nvrtcGetNumSupportedArchs);
  FASCICLE_IMPORT(nvrtcGetProgramLog);
  FASCICLE_IMPORT(nvrtcGetProgramLogSize);
  FASCICLE_IMPORT(nvrtcGetSupportedArchs);
  FASCICLE_IMPORT(nvrtcVersion);

  // NVRTC opens its builtins by name, and the loader does not look for them in a wheel's folder.
  Nvrtc() {
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    library.open_beside("nvrtcVersion", fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
  }
};

const Nvrtc& nvrtc() {
  static const Nvrtc api;
  return api;
}

void check_nvrtc(nvrtcResult status) {
  if (status != NVRTC_SUCCESS) engine::fail("NVRTC failed: {}", nvrtc().nvrtcGetErrorString(status));
}

std::string read(nvrtcProgram program, decltype(&nvrtcGetCUBINSize) size_of, decltype(&nvrtcGetCUBIN) copy) {
  std::size_t size = 0;
  check_nvrtc(size_of(program, &size));
  std::string bytes(size, '\0');
  check_nvrtc(copy(program, bytes.data()));
  return bytes;
}

}  // namespace

std::string compiler_problem(int architecture) {
  try {
    int count = 0;
    check_nvrtc(nvrtc().nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(count);
    check_nvrtc(nvrtc().nvrtcGetSupportedArchs(known.data()));
    return std::ranges::count(known, architecture) > 0 ? ""
                                                       : fmt::format("this NVRTC does not know sm_{}", architecture);
  } catch (const Error& error) {
    return fmt::format("NVRTC is missing ({}); for Python, pip install 'fascicle[{}]' brings it", error.what(),
                       CUDART_VERSION < 13000 ? "cuda12" : "cuda");
  }
}

std::string compile_cubin(const std::string& text, int architecture) {
  // Only sm_90a has wgmma. The cubin is for this card alone anyway.
  const std::string target = fmt::format("--gpu-architecture=sm_{}{}", architecture, architecture == 90 ? "a" : "");
  const std::array options{target.c_str(), "--ftz=true", "--prec-div=false", "--prec-sqrt=false", "--disable-warnings"};
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtc().nvrtcVersion(&major, &minor));
  return gpu::cached_binary(fmt::format("NVRTC {}.{} {}\n{}", major, minor, fmt::join(options, " "), text), [&] {
    nvrtcProgram made = nullptr;
    check_nvrtc(nvrtc().nvrtcCreateProgram(&made, text.c_str(), "fused.cu", 0, nullptr, nullptr));
    const std::shared_ptr<void> owner(made, [](nvrtcProgram program) { nvrtc().nvrtcDestroyProgram(&program); });
    if (nvrtc().nvrtcCompileProgram(made, options.size(), options.data()) != NVRTC_SUCCESS) {
      gpu::fail_build("cuda", read(made, nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog), text);
    }
    return read(made, nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN);
  });
}

}  // namespace fascicle::cuda
