// The one place that knows which back ends were built. Each kind's devices are looked for once, on first use.

#include "devices/devices.hpp"

#include <algorithm>
#include <charconv>

#include "cpu/backend.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/scope.hpp"
#ifdef FASCICLE_HAS_CUDA
#include "cuda/backend.hpp"
#include "cuda/support.hpp"
#endif
#ifdef FASCICLE_HAS_OPENCL
#include "opencl/backend.hpp"
#endif

namespace fascicle {
namespace {

using engine::Backend;
using engine::fail;
using Backends = std::vector<std::unique_ptr<Backend>>;

struct Found {
  Backends backends;
  std::string why_none;
};

/// The result is never freed, because a driver may be unloaded before static destructors run, and batches may outlive
/// them.
template <Backends (*find)()>
const Found& found() {
  static const Found* const result = []() -> const Found* {
    try {
      return new Found{find(), ""};
    } catch (const Error& error) {
      return new Found{{}, error.what()};
    }
  }();
  return *result;
}

Backends cuda_backends() {
#ifdef FASCICLE_HAS_CUDA
  return cuda::backends();
#else
  fail("this build has no CUDA");
#endif
}

Backends opencl_backends() {
#ifdef FASCICLE_HAS_OPENCL
  return opencl::backends();
#else
  fail("this build has no OpenCL");
#endif
}

Backend& best_cpu() { return *found<cpu::backends>().backends.front(); }

/// Warns if the driver is too old, since the user then has a card and expects it to be taken.
const Backends& cuda_cards() {
#ifdef FASCICLE_HAS_CUDA
  if (const std::string problem = cuda::driver_problem(); !problem.empty())
    engine::warn("CUDA is not used: " + problem);
#endif
  return found<cuda_backends>().backends;
}

std::string unusable_because(const Backend& backend, const std::string& problem) {
  const Device& device = backend.info().device;
  return fmt::format("{} ({}) cannot be used: {}", device.name, device.description, problem);
}

/// Whether the device can run our kernels. If it cannot, this warns of the reason.
bool is_usable(Backend& backend) {
  const std::string problem = backend.cannot_run();
  if (!problem.empty()) engine::warn(unusable_because(backend, problem));
  return problem.empty();
}

Backend& require_usable(Backend& backend) {
  if (const std::string problem = backend.cannot_run(); !problem.empty())
    fail("{}", unusable_because(backend, problem));
  return backend;
}

Backend& best() {
  for (const auto& card : cuda_cards()) {
    if (is_usable(*card)) return *card;
  }
  for (const auto& backend : found<opencl_backends>().backends) {
    if (backend->info().device.gpu && is_usable(*backend)) return *backend;
  }
  return best_cpu();
}

Backend& simd_target(const std::string& name, std::string_view target) {
  std::vector<std::string> names;
  for (const auto& backend : found<cpu::backends>().backends) {
    if (backend->info().detail == target) return *backend;
    names.push_back("cpu:" + backend->info().detail);
  }
  fail("there is no device \"{}\"; this processor runs {}", name, fmt::join(names, ", "));
}

Backend& numbered(const std::string& name, std::string_view number, const Found& kind) {
  if (kind.backends.empty()) fail("there is no device \"{}\": {}; cpu is always there", name, kind.why_none);
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), index);
  if (error == std::errc() && end == number.end() && index < kind.backends.size())
    return require_usable(*kind.backends[index]);
  std::vector<std::string> names;
  for (const auto& backend : kind.backends) names.push_back(backend->info().device.name);
  fail("there is no device \"{}\"; of that kind there is {}", name, fmt::join(names, ", "));
}

}  // namespace

Backend& open_backend(const std::string& name) {
  if (name == "auto") return best();
  if (name == "cpu" || name == "reference") return best_cpu();
  const std::size_t colon = name.find(':');
  const std::string kind = name.substr(0, colon);
  const std::string rest = colon == std::string::npos ? "0" : name.substr(colon + 1);
  if (kind == "cpu") return simd_target(name, rest);
  if (kind == "cuda") return numbered(name, rest, found<cuda_backends>());
  if (kind == "opencl") return numbered(name, rest, found<opencl_backends>());
  fail("there is no device \"{}\"; the kinds are auto, cpu, cuda[:N], opencl[:N] and reference", name);
}

std::vector<Device> devices() {
  std::vector<Device> all;
  for (const Backends* kind : {&cuda_cards(), &found<opencl_backends>().backends}) {
    for (const auto& backend : *kind) {
      if (is_usable(*backend)) all.push_back(backend->info().device);
    }
  }
  all.insert(std::stable_partition(all.begin(), all.end(), [](const Device& device) { return device.gpu; }),
             best_cpu().info().device);
  all.push_back({"reference", "plain float64, to check the others", best_cpu().info().device.memory, false});
  return all;
}

}  // namespace fascicle
