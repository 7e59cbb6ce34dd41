#include <map>

#include "builtin_kernels.h"
#include "cuda/device_code.hpp"
#include "gpu/builtin_list.hpp"

const void* fascicle::cuda::builtin_kernel(const std::string& name) {
#define ENTRY(kernel) {#kernel, reinterpret_cast<const void*>(&kernel)},
  static const std::map<std::string, const void*> kernels{FASCICLE_BUILTIN_KERNELS(ENTRY)};
  return kernels.at(name);
}
