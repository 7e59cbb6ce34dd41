#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "formats/data/table.hpp"

namespace fascicle::formats {

/// An IDX file, with a row for each step along its first dimension. Bytes in more than one dimension are pixels, and
/// are divided by 255.
class IdxFile final : public Table {
 public:
  explicit IdxFile(const std::filesystem::path& path);

  bool next() override;
  /// The next rows: fewer than `most` only at the end.
  [[nodiscard]] std::vector<float> read(std::size_t most);

  [[nodiscard]] std::size_t rows() const { return sizes_[0]; }
  /// The dimensions of a row: none for labels, two or three for images.
  [[nodiscard]] std::vector<std::size_t> row_sizes() const { return {sizes_.begin() + 1, sizes_.end()}; }
  [[nodiscard]] bool holds_labels() const;
  /// "60000 images of 28x28".
  [[nodiscard]] std::string contents() const;

  bool bytes_are_pixels = true;

 private:
  struct Type;

  const Type* type_ = nullptr;
  std::vector<std::size_t> sizes_;
};

}  // namespace fascicle::formats
