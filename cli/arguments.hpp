#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fascicle/error.hpp"

namespace fascicle::cli {

/// What the user gave, by each option's first name. A value that is not of the kind asked for is a UsageError.
struct Arguments {
  [[nodiscard]] bool has(const std::string& name) const { return given.contains(name); }
  /// The value given, or else the option's fallback, or else nothing.
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] bool flag(const std::string& name) const { return text(name) == "1"; }
  [[nodiscard]] std::size_t count(const std::string& name, std::size_t least = 1) const;
  [[nodiscard]] double number(const std::string& name) const;
  /// The parts of "a,b,c", and of "40/30/30" or "0.01..1".
  [[nodiscard]] std::vector<std::string> list(const std::string& name, std::string_view separator = ",") const;

  /// Throws: `--epochs takes <expected>, not "x"`.
  [[noreturn]] void reject(const std::string& name, std::string_view expected) const;

  std::map<std::string, std::string> given;
  std::map<std::string, std::string> fallbacks{};  ///< of all the command's options
};

[[nodiscard]] std::vector<std::string> split(std::string_view text, std::string_view separator);
/// NaN unless all of `text` is a number that a float can hold.
[[nodiscard]] double to_number(std::string_view text);

}  // namespace fascicle::cli
