#include <map>

#include "cuda/device_code.hpp"
#include "gpu/builtin_list.hpp"
#include "gpu/kernels/builtin.h"

const void* fascicle::cuda::builtin_kernel(const std::string& name) {
#define ENTRY(kernel) {#kernel, reinterpret_cast<const void*>(&kernel)},
  static const std::map<std::string, const void*> kernels{FASCICLE_BUILTIN_KERNELS(ENTRY)};
  return kernels.at(name);
}
