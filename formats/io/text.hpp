#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fascicle::formats {

[[nodiscard]] constexpr bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Of ASCII, for a format's own words.
[[nodiscard]] std::string lower_case(std::string_view text);
/// A key that is the same for a user's name in any letter case, in any alphabet.
[[nodiscard]] std::wstring caseless(std::string_view text);
[[nodiscard]] std::string_view trimmed(std::string_view text);
/// In lower case and without blanks, to compare names as people type them.
[[nodiscard]] std::string squeezed(std::string_view text);
[[nodiscard]] std::vector<std::string_view> split_at(std::string_view text, char separator);
[[nodiscard]] std::vector<std::string_view> words_of(std::string_view text);

struct TextLine {
  std::size_t number = 0;  ///< from 1
  std::string_view text;
};

/// Those that are not blank, trimmed.
[[nodiscard]] std::vector<TextLine> lines_of(std::string_view text);

/// Text that is not UTF-8 is taken to be Latin-1.
[[nodiscard]] std::string as_utf8(std::string_view text);

/// A finite float32, with a decimal point or a decimal comma.
[[nodiscard]] std::optional<float> to_number(std::string_view text);
/// A decimal as C writes it, `nan` and `inf` too.
[[nodiscard]] std::optional<double> to_double(std::string_view text);
[[nodiscard]] std::optional<std::size_t> to_count(std::string_view text);

/// For messages: a user's text in quotes, cut short and with nothing that a terminal would act on.
[[nodiscard]] std::string quote(std::string_view text);
[[nodiscard]] std::string quote_all(std::span<const std::string> names);
/// "1 row", "2 rows".
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);

/// In lower case, and looking past `.gz`: ".csv" for "DATA.CSV.gz".
[[nodiscard]] std::string extension_of(const std::filesystem::path& file);

}  // namespace fascicle::formats
