#include "engine/runtime/host_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "engine/runtime/fail.hpp"

namespace fascicle::engine {
namespace {

std::size_t measured_memory() {
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  std::size_t bytes = std::min<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), address_space.rlim_cur);
  // Past a container's limit no allocation fails: the process is killed. With none, the file says "max".
  if (std::size_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) bytes = std::min(bytes, limit);
  return bytes;
}

std::size_t& known_memory() {
  static std::size_t bytes = measured_memory();
  return bytes;
}

}  // namespace

std::size_t host_memory() { return known_memory(); }

void set_host_memory(std::size_t bytes) { known_memory() = bytes; }

void require_host_memory(double floats, const std::string& purpose) {
  require_memory("cpu", host_memory(), floats, purpose);
}

void require_memory(const std::string& device, std::size_t bytes, double floats, const std::string& purpose) {
  const double needed = floats * sizeof(float);
  if (needed <= static_cast<double>(bytes)) return;
  fail("not enough memory for {}: {:.0f} bytes are needed, and {} has {} bytes", purpose, needed, device, bytes);
}

}  // namespace fascicle::engine
