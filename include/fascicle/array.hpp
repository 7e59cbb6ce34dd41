#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "fascicle/window.hpp"

namespace fascicle {

/// The sizes of a row-major array of one to three dimensions.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<std::size_t> sizes);

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t operator[](std::size_t axis) const { return sizes_.at(axis); }
  [[nodiscard]] std::size_t count() const { return sizes_[0] * sizes_[1] * sizes_[2]; }
  bool operator==(const Shape&) const = default;

 private:
  std::array<std::size_t, 3> sizes_{0, 1, 1};
  std::size_t rank_ = 1;
};

/// Where an array's floats are. On `opencl` its address is a `cl_mem`, which only an Array can supply.
enum class Memory : unsigned char { host, cuda, opencl };

/// How images, row-major with their channels last, are seen through a window: each of its places is a row.
struct Patches {
  Extent grid{1, 1};
  std::size_t channels = 1;
  Window window{};
  bool repeats_edges = false;  ///< into the padding, which otherwise reads as 0

  auto operator<=>(const Patches&) const = default;
};

/// Floats that someone else owns. A vector or a span converts to a view of one dimension.
template <typename Float>
struct BasicView {
  BasicView() = default;
  BasicView(Float* data, Shape shape, Memory memory = Memory::host) : data(data), shape(shape), memory(memory) {}

  template <std::ranges::contiguous_range Range>
    requires std::convertible_to<decltype(std::ranges::data(std::declval<Range&>())), Float*>
  BasicView(Range&& values) : data(std::ranges::data(values)), shape{std::ranges::size(values)} {}

  template <std::convertible_to<Float> Other>
  BasicView(const BasicView<Other>& other)
      : data(other.data), shape(other.shape), memory(other.memory), patches(other.patches) {}

  Float* data = nullptr;
  Shape shape;
  Memory memory = Memory::host;
  std::optional<Patches> patches;  ///< if so, `data` is the images, and `shape` that of their patches
};

using View = BasicView<const float>;
using MutableView = BasicView<float>;

/// Inputs or targets that are the patches of [images, values] or [instances, images, values]. Nothing is copied.
/// Training shuffles whole images if its batch is a whole number of them.
[[nodiscard]] View patches_of(View images, const Patches& patches);

/// Floats owned on a device.
class Array {
 public:
  /// Zeros.
  explicit Array(Shape shape, const std::string& device = "cpu");
  /// A copy of an array on the host.
  Array(View values, const std::string& device);
  Array(Array&&) noexcept;
  Array& operator=(Array&&) noexcept;
  ~Array();

  [[nodiscard]] const Shape& shape() const { return view_.shape; }
  /// A copy on the host, once all work on the device (in a Scope, on its stream) is done.
  [[nodiscard]] std::vector<float> to_vector() const;

  operator View() const { return view_; }
  operator MutableView() { return view_; }

 private:
  struct Storage;
  std::unique_ptr<Storage> storage_;
  MutableView view_;
};

}  // namespace fascicle
