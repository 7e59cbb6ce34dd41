#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/data/table.hpp"

namespace fascicle::formats {

/// Goes between a table's columns and what users and models call them.
class ColumnNames {
 public:
  explicit ColumnNames(const Table& table);

  /// Each is the very name, or else the only one like it in another letter case, or else a number from 1.
  [[nodiscard]] std::vector<std::size_t> find(const std::vector<std::string>& names) const;
  /// The names by which a model can find these columns again.
  [[nodiscard]] std::vector<std::string> of(const std::vector<std::size_t>& columns) const;

 private:
  [[nodiscard]] std::size_t find(const std::string& name) const;

  const Table& table_;
  std::unordered_multimap<std::wstring, std::size_t> by_name_;
};

/// Whether a model's columns came from a table with no header.
[[nodiscard]] inline bool are_numbered(const std::vector<std::string>& names) {
  return !names.empty() && names[0].starts_with(numbered_column);
}

/// The columns of a file of targets that the options pick, or else those that the model names. Empty stands for all.
[[nodiscard]] std::vector<std::size_t> picked_targets(const Table& targets, const DataOptions& options);

}  // namespace fascicle::formats
