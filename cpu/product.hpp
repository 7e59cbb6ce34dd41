#pragma once

#include <cstddef>

namespace fascicle::cpu {

/// A view of floats as a matrix. At least one of its strides is 1.
struct Matrix {
  const float* first;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t column_stride;

  [[nodiscard]] const float* at(std::ptrdiff_t row, std::ptrdiff_t column) const {
    return first + row * row_stride + column * column_stride;
  }
};

/// C = scale * A B + bias, or with `accumulate` C += that.
struct Product {
  int rows;
  int columns;
  int inner;
  Matrix a;  ///< [rows, inner]
  Matrix b;  ///< [inner, columns]
  float* c;  ///< [rows, columns], with contiguous rows
  std::ptrdiff_t c_stride;
  const float* bias = nullptr;  ///< one for each column, or null
  bool accumulate = false;
  float scale = 1;
};

/// Threads divide a product's columns at multiples of this, so that each sum is computed alike for any division.
constexpr int product_granule = 32;

/// Each thread's room for a packed block of B: 128 KB, which leaves most of L2 to A and C.
constexpr int packed_floats = 32768;

}  // namespace fascicle::cpu
