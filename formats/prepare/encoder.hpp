// From a table's cells to a network's inputs. formats/c/encoder.cpp writes the same rules as C.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "fascicle/network.hpp"
#include "formats/data/table.hpp"

namespace fascicle::formats {

/// Past this, a float no longer tells whole numbers apart.
inline constexpr float exact_whole_numbers = 0x1p24F;

/// The name of the category that a cell stands for. A number has one name, however it is written.
[[nodiscard]] std::string category_of(const Cell& cell);

/// The number of inputs that one row of the columns makes.
[[nodiscard]] std::size_t encoded_width(const Columns& columns);
/// Their names, such as "size", "soil=clay" and "soil missing".
[[nodiscard]] std::vector<std::string> input_names(const Columns& columns);
/// Throws unless the encodings, if there are any, match the columns and a network of so many inputs (0 if not known).
void check_encodings(const Columns& columns, std::size_t inputs);

/// Encodes the cells of one column.
class Encoder {
 public:
  /// With no encoding, the column must hold numbers or booleans.
  Encoder(std::size_t column, std::optional<Encoding> encoding);

  /// Adds the inputs for this column of the table's current row.
  void append(Table& table, std::vector<float>& inputs);
  /// The same for a cell that the encoding was learnt from, which needs no remark.
  void append(const Cell& cell, std::vector<float>& inputs) { std::ignore = encode(cell, inputs); }
  /// Tells of the cells that the encoding had no input for.
  void add_remarks(std::vector<std::string>& remarks) const;

 private:
  enum class Outcome : std::uint8_t { encoded, unknown_category, unmarked_gap, refused };

  struct Surprises {
    std::size_t count = 0;
    std::string first{};  ///< the remark on the first of them
  };

  [[nodiscard]] Outcome encode(const Cell& cell, std::vector<float>& inputs);
  [[nodiscard]] std::optional<std::size_t> find_category(const Cell& cell);

  std::size_t column_;
  std::optional<Encoding> encoding_;
  std::unordered_map<std::string, std::size_t> by_spelling_;
  std::map<std::wstring, std::size_t> by_caseless_;
  std::map<Outcome, Surprises> surprises_;
};

}  // namespace fascicle::formats
