// What the text of a table's cell can stand for.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace fascicle::formats {

struct Cell {
  enum class Kind : std::uint8_t { number, word, missing };

  Kind kind = Kind::missing;
  float number = 0;
  std::string_view text{};  ///< as it was written, if the table has text. It lasts until the next row
};

/// Empty, or `NA`, `N/A`, `NaN`, `null`, `?`, `#N/A` or `<NA>` in any letter case.
[[nodiscard]] bool is_missing(std::string_view text);
/// `true` or `false`, in any letter case.
[[nodiscard]] std::optional<bool> to_boolean(std::string_view text);
/// A date, a month, a quarter or a time of day, in any of the usual spellings.
[[nodiscard]] bool is_date(std::string_view text);
/// "5%" or "$5.50", as a spreadsheet shows a number.
[[nodiscard]] bool is_amount(std::string_view text);

}  // namespace fascicle::formats
