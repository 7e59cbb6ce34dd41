// Numbers as spreadsheets show them: 1,5 or 1.5, with thousands set apart, with a typeset minus.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "formats/data/csv.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::string_view typeset_minus = "\u2212";
constexpr std::array<std::string_view, 6> group_marks{",", ".", "'", " ", "\u00A0", "\u202F"};

// "-1,234,567.5" without its marks, if they stand just where thousands end.
std::optional<std::string> ungrouped(std::string_view cell, std::string_view mark) {
  const std::size_t sign = cell.starts_with('-') || cell.starts_with('+') ? 1 : 0;
  const std::size_t lead = cell.find_first_not_of(digits, sign);
  if (lead == sign || lead > sign + 3 || cell[sign] == '0') return std::nullopt;
  std::string plain(cell.substr(0, lead));
  for (cell.remove_prefix(lead); cell.starts_with(mark); cell.remove_prefix(3)) {
    cell.remove_prefix(mark.size());
    if (std::min(cell.find_first_not_of(digits), cell.size()) != 3) return std::nullopt;
    plain += cell.substr(0, 3);
  }
  const bool ends_well =
      cell.empty() || ((cell[0] == '.' || cell[0] == ',') && cell.find(mark) == std::string_view::npos);
  return plain.size() > lead && ends_well ? std::optional(plain.append(cell)) : std::nullopt;
}

}  // namespace

Readings readings_of(std::string_view cell) {
  if (cell.empty() || (cell[0] >= 'A' && cell[0] <= 'z')) return {};  // most words end here
  if (cell.starts_with(typeset_minus) && cell.find(typeset_minus, 1) == std::string_view::npos) {
    return readings_of(std::string("-").append(cell.substr(typeset_minus.size())));
  }
  Readings found{to_number(cell)};
  const bool ends_in_a_group = cell.size() > 4 && (cell[cell.size() - 4] == '.' || cell[cell.size() - 4] == ',');
  if (found.plain && !ends_in_a_group) return found;
  for (const std::string_view mark : group_marks) {
    if (const auto plain = ungrouped(cell, mark)) return {found.plain, to_number(*plain)};
  }
  return found;
}

bool is_number(std::string_view cell) { return readings_of(cell).either().has_value(); }

NumberStyle::NumberStyle(std::span<const Record> records, char separator) {
  bool doubtful_comma = false;
  for (const Record& record : records) {
    for (const std::string& cell : record.cells) {
      const Readings readings = readings_of(cell);
      const std::size_t last = cell.find_last_of(".,");
      if (!readings.either() || last == std::string::npos) continue;
      const std::size_t first = cell.find_first_of(".,");
      if (first != last) {
        thousands_ = cell[first];
      } else if (readings.plain && readings.grouped) {
        doubtful_comma |= cell[last] == ',';
      } else {
        (cell[last] == ',' ? commas_ : points_) = true;
      }
    }
  }
  // Semicolons separate where the comma is taken, and a comma between cells is not a decimal mark as well.
  commas_ |= separator == ';' && doubtful_comma && !points_ && thousands_ != ',';
  if (separator == ',' && points_ && !commas_ && thousands_ == 0) thousands_ = ',';
  // Where semicolons separate, 1.234 is as likely to be a whole number.
  points_ = !commas_ && (points_ || separator != ';');
}

Cell NumberStyle::read(std::string_view text, const Table& table, std::size_t column) const {
  const Readings readings = readings_of(text);
  if (const std::optional<float> value = choose(text, readings)) return {Cell::Kind::number, *value, text};
  if (!readings.either()) return {.kind = is_missing(text) ? Cell::Kind::missing : Cell::Kind::word, .text = text};
  table.fail(
      column,
      fmt::format("{} may be {} or {}; if the mark sets thousands apart, remove it, and if not, add a 0 at the end",
                  quote(text), *readings.plain, *readings.grouped));
}

std::optional<float> NumberStyle::choose(std::string_view cell, const Readings& readings) const {
  if (!readings.plain || !readings.grouped) return readings.either();
  const char mark = cell[cell.find_first_of(".,")];
  if (mark == thousands_) return readings.grouped;
  return thousands_ != 0 || (mark == ',' ? commas_ : points_) ? readings.plain : std::nullopt;
}

}  // namespace fascicle::formats
