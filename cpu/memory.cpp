#include "cpu/memory.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <memory>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/host_memory.hpp"

namespace fascicle::cpu {

engine::Buffer allocate(std::size_t floats) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  const std::size_t bytes = floats * sizeof(float);
  // Huge pages avoid most TLB misses when large arrays of weights are streamed.
  const std::size_t alignment = bytes >= 4 * huge_page ? huge_page : 64;
  std::size_t room = bytes + alignment;
  const engine::Buffer whole(std::calloc(room, 1), std::free);
  if (!whole)
    engine::fail("not enough memory: {} bytes more are needed, and cpu has {} bytes in all", bytes,
                 engine::host_memory());
  void* aligned = whole.get();
  std::align(alignment, bytes, aligned, room);
  if (alignment == huge_page) madvise(aligned, bytes, MADV_HUGEPAGE);
  return {whole, aligned};
}

}  // namespace fascicle::cpu
