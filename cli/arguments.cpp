#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "cli/command.hpp"

namespace fascicle::cli {

Options joined(std::initializer_list<Options> lists) {
  Options all;
  for (const Options& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    std::string& part = parts.emplace_back(text.substr(start, end - start));
    part.erase(part.find_last_not_of(' ') + 1).erase(0, part.find_first_not_of(' '));
    start = end + separator.size();
  }
  return parts;
}

double to_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() && std::isfinite(float(value)) ? value : NAN;
}

std::string Arguments::text(const std::string& name) const {
  if (has(name)) return given.at(name);
  return fallbacks.contains(name) ? fallbacks.at(name) : "";
}

std::size_t Arguments::count(const std::string& name, std::size_t least) const {
  const std::string digits = text(name);
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || *end != '\0' || value < least) reject(name, fmt::format("a whole number from {}", least));
  return value;
}

double Arguments::number(const std::string& name) const {
  const double value = to_number(text(name));
  if (std::isnan(value) || value < 0) reject(name, "a number from 0, with a decimal point");
  return value;
}

std::vector<std::string> Arguments::list(const std::string& name, std::string_view separator) const {
  return split(text(name), separator);
}

std::vector<double> Arguments::numbers(const std::string& name, std::string_view separator) const {
  std::vector<double> values;
  for (const std::string& part : list(name, separator)) values.push_back(to_number(part));
  if (values.empty() || std::ranges::any_of(values, [](double value) { return std::isnan(value); })) {
    reject(name, fmt::format("numbers with a decimal point, and {} between them", separator));
  }
  return values;
}

void Arguments::reject(const std::string& name, std::string_view expected) const {
  throw UsageError(fmt::format("{} takes {}, not {:?}", name, expected, text(name)));
}

}  // namespace fascicle::cli
