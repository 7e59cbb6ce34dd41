#pragma once

#include <dlfcn.h>

#include <string>

#include "engine/runtime/fail.hpp"

namespace fascicle::gpu {

/// A shared library that is opened on first use, so that the program starts fast and runs without it. It stays open.
class DynamicLibrary {
 public:
  explicit DynamicLibrary(const std::string& name)
      : name_(name), handle_(dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    if (handle_ == nullptr) engine::fail("{}", dlerror());
  }

  template <typename Pointer>
  Pointer find(const char* function) const {
    void* const address = dlsym(handle_, function);
    if (address == nullptr) engine::fail("{} is too old: it lacks {}", name_, function);
    return reinterpret_cast<Pointer>(address);
  }

 private:
  std::string name_;
  void* handle_;
};

/// In a class with a `library`: a member that is called like the function of the same name.
#define FASCICLE_IMPORT(function) decltype(&::function) function = library.find<decltype(&::function)>(#function)

}  // namespace fascicle::gpu
