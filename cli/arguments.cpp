#include "cli/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/io/text.hpp"

namespace fascicle::cli {

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(formats::trimmed(text.substr(start, end - start)));
    start = end + separator.size();
  }
  return parts;
}

double to_number(std::string_view text) {
  const double value = formats::to_double(text).value_or(NAN);
  return std::isfinite(float(value)) ? value : NAN;
}

std::string Arguments::text(const std::string& name) const {
  if (has(name)) return given.at(name);
  return fallbacks.contains(name) ? fallbacks.at(name) : "";
}

std::size_t Arguments::count(const std::string& name, std::size_t least) const {
  const std::optional<std::size_t> value = formats::to_count(text(name));
  if (!value || *value < least) reject(name, fmt::format("a whole number from {}, in digits alone", least));
  return *value;
}

double Arguments::number(const std::string& name) const {
  const double value = to_number(text(name));
  if (!(value >= 0)) reject(name, "a number from 0, as in 30 or 0.5");
  return value;
}

std::vector<std::string> Arguments::list(const std::string& name, std::string_view separator) const {
  return split(text(name), separator);
}

void Arguments::reject(const std::string& name, std::string_view expected) const {
  throw UsageError(fmt::format("{} takes {}, not {}", name, expected, formats::quote(text(name))));
}

}  // namespace fascicle::cli
