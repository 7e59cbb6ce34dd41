#include "cpu/memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <memory>

#include "engine/fail.hpp"

namespace fascicle::cpu {

engine::Buffer allocate(std::size_t floats) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const std::size_t bytes = floats * sizeof(float);
  // Huge pages spare a stream of weights its misses in the TLB.
  const std::size_t alignment = bytes >= 4 * huge_page ? huge_page : 64;
  std::size_t room = bytes + alignment;
  const engine::Buffer whole(std::calloc(room, 1), std::free);
  if (!whole)
    engine::fail("not enough memory: {} bytes more are needed, and cpu has {} bytes in all", bytes, usable_memory());
  void* aligned = whole.get();
  std::align(alignment, bytes, aligned, room);
  if (alignment == huge_page) madvise(aligned, bytes, MADV_HUGEPAGE);
  return {whole, aligned};
}

std::size_t usable_memory() {
  rlimit address_space{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  std::size_t bytes = std::min<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), address_space.rlim_cur);
  // Past a container's limit no allocation fails: the process is killed. With none, the file says "max".
  if (std::size_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) bytes = std::min(bytes, limit);
  return bytes;
}

}  // namespace fascicle::cpu
