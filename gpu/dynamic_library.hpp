#pragma once

#include <string>

#include "engine/runtime/fail.hpp"

namespace fascicle::gpu {

/// A shared library that is opened on first use, so that the program starts fast and runs without it. It stays open.
class DynamicLibrary {
 public:
  explicit DynamicLibrary(const std::string& name);

  template <typename Pointer>
  Pointer find(const char* function) const {
    return reinterpret_cast<Pointer>(address_of(function));
  }

  /// Opens the library `name` if it lies beside the file that holds `function`, so that it can then be opened by name.
  void open_beside(const char* function, const std::string& name) const;

 private:
  [[nodiscard]] void* address_of(const char* function) const;

  std::string name_;
  void* handle_;
};

/// In a class with a `library`: a member that is called like the function of the same name.
#define FASCICLE_IMPORT(function) decltype(&::function) function = library.find<decltype(&::function)>(#function)

}  // namespace fascicle::gpu
