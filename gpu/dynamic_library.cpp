#include "gpu/dynamic_library.hpp"

#include <dlfcn.h>

#include <mutex>

#include "gpu/library_folders.hpp"

namespace fascicle::gpu {
namespace {

constexpr int open_mode = RTLD_LAZY | RTLD_LOCAL;

std::mutex folders_mutex;
std::vector<std::filesystem::path> library_folders;

/// Prefers a copy that the process has already loaded, then the folders of set_library_folders, then the system's. A
/// library such as PyTorch that is imported later gets our copy, and expects the one that was installed with it.
void* open_library(const std::string& name) {
  if (void* const loaded = dlopen(name.c_str(), open_mode | RTLD_NOLOAD)) return loaded;
  const std::scoped_lock lock(folders_mutex);
  for (const std::filesystem::path& folder : library_folders) {
    if (void* const found = dlopen((folder / name).c_str(), open_mode)) return found;
  }
  return dlopen(name.c_str(), open_mode);
}

}  // namespace

void set_library_folders(std::vector<std::filesystem::path> folders) {
  const std::scoped_lock lock(folders_mutex);
  library_folders = std::move(folders);
}

DynamicLibrary::DynamicLibrary(const std::string& name) : name_(name), handle_(open_library(name)) {
  if (handle_ == nullptr) engine::fail("{}", dlerror());
}

void* DynamicLibrary::address_of(const char* function) const {
  void* const address = dlsym(handle_, function);
  if (address == nullptr) engine::fail("{} is too old: it lacks {}", name_, function);
  return address;
}

void DynamicLibrary::open_beside(const char* function, const std::string& name) const {
  Dl_info found{};
  if (dladdr(address_of(function), &found) == 0) return;
  dlopen(std::filesystem::path(found.dli_fname).replace_filename(name).c_str(), open_mode);
}

}  // namespace fascicle::gpu
