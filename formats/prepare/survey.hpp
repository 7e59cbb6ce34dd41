#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/data/table.hpp"
#include "formats/prepare/column_kinds.hpp"

namespace fascicle::formats {

/// Holds some columns of a table, at four bytes a cell, until all rows have shown how to encode them.
class Survey {
 public:
  /// Those of `columns` that are also `categorical` have no numbers.
  Survey(const Table& table, const std::vector<std::size_t>& columns, const std::vector<std::size_t>& categorical);

  /// Takes the table's current row.
  void add(Table& table);

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] bool has_only_numbers() const { return only_numbers_; }
  /// By the table's column.
  [[nodiscard]] std::map<std::size_t, Verdict> verdicts() const;
  [[nodiscard]] Cell cell(std::size_t row, std::size_t column) const;

 private:
  struct Column {
    std::size_t index = 0;
    ColumnFacts facts;  ///< all but the numbers, which are among the codes
    std::vector<std::uint32_t> codes{};
    std::unordered_map<std::string, std::uint32_t> code_of_word{};
  };

  [[nodiscard]] static std::uint32_t add_word(Column& column, std::string word);

  std::vector<Column> columns_;
  std::vector<std::size_t> place_of_column_;
  std::size_t rows_ = 0;
  bool has_totals_ = false;
  bool only_numbers_ = true;
};

}  // namespace fascicle::formats
