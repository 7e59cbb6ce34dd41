// Limits the memory and the work of an import. A few bytes of ONNX can declare or compute a tensor of any size.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "fascicle/error.hpp"

namespace fascicle::formats::onnx {

class TooLarge : public Error {
 public:
  using Error::Error;
};

/// While one exists, it limits the `List`s of its thread. Without one, its functions do nothing.
class Allowance {
 public:
  Allowance();
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance();

  /// Raises the limits in proportion to bytes that a file really has.
  static void grant(std::size_t stored);
  /// Throws TooLarge if these bytes pass the limit on memory, or on all the memory that was ever taken.
  static void take(std::size_t bytes);
  static void give_back(std::size_t bytes) noexcept;
  /// Counts work that holds no memory, as if it had filled so many bytes.
  static void spend(double bytes);

 private:
  double limit_;
  double held_ = 0;
  double spent_ = 0;
};

template <typename Value>
struct Metered {
  using value_type = Value;

  Metered() = default;
  template <typename Other>
  Metered(const Metered<Other>& /*other*/) {}

  Value* allocate(std::size_t count) {
    Allowance::take(count * sizeof(Value));
    return std::allocator<Value>().allocate(count);
  }
  void deallocate(Value* values, std::size_t count) noexcept {
    Allowance::give_back(count * sizeof(Value));
    std::allocator<Value>().deallocate(values, count);
  }
  bool operator==(const Metered&) const = default;
};

/// A vector for anything whose length a file decides.
template <typename Value>
using List = std::vector<Value, Metered<Value>>;

}  // namespace fascicle::formats::onnx
