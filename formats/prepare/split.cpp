#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "fascicle/data.hpp"
#include "fascicle/error.hpp"

namespace fascicle {
namespace {

std::span<const float> row_of(const std::vector<float>& values, std::size_t width, std::size_t row) {
  return std::span(values).subspan(row * width, width);
}

// The rows in random order, those of a class together.
std::vector<std::size_t> shuffled_by_class(const Data& data, std::uint64_t seed) {
  std::vector<std::size_t> order(data.rows());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 random(seed);  // std::shuffle would differ from one standard library to the next
  for (std::size_t left = order.size(); left > 1; --left) std::swap(order[left - 1], order[random() % left]);
  if (!are_classes(data.target_view())) return order;
  std::vector<std::vector<std::size_t>> by_class(std::max<std::size_t>(data.widths.outputs, 2));
  for (const std::size_t row : order) by_class[class_of(row_of(data.targets, data.widths.outputs, row))].push_back(row);
  order.clear();
  for (const std::vector<std::size_t>& rows : by_class) order.insert(order.end(), rows.begin(), rows.end());
  return order;
}

}  // namespace

std::array<Data, 3> split(const Data& data, std::array<double, 3> shares, std::optional<std::uint64_t> seed) {
  const std::size_t rows = data.rows();
  const double total = shares[0] + shares[1] + shares[2];
  if (!std::isfinite(total) || shares[0] <= 0 || std::ranges::min(shares) < 0) {
    throw Error(
        fmt::format("cannot split {}: no share may be negative, and training needs one", fmt::join(shares, "/")));
  }
  const auto rounded = [&](double share) { return std::size_t(std::round(double(rows) * share / total)); };
  const std::array<std::size_t, 2> ends{rounded(shares[0]), rounded(shares[0] + shares[1])};
  const std::array<std::size_t, 3> sizes{ends[0], ends[1] - ends[0], rows - ends[1]};
  for (std::size_t part = 0; part < sizes.size(); ++part) {
    if (shares.at(part) > 0 && sizes.at(part) == 0) {
      throw Error(fmt::format("{} rows are too few to split {}: a part would be empty", rows, fmt::join(shares, "/")));
    }
  }

  std::vector<std::uint8_t> part_of(rows);
  if (seed) {
    // Dealing each row to the part that is furthest behind keeps every class in proportion.
    std::array<double, 3> owed{};
    for (const std::size_t row : shuffled_by_class(data, *seed)) {
      std::ranges::transform(owed, sizes, owed.begin(),
                             [](double sum, std::size_t size) { return sum + double(size); });
      auto* const furthest = std::ranges::max_element(owed);
      *furthest -= double(rows);
      part_of[row] = std::uint8_t(furthest - owed.begin());
    }
  } else {
    for (std::size_t row = ends[0]; row < rows; ++row) part_of[row] = row < ends[1] ? 1 : 2;
  }

  std::array<Data, 3> parts{{{data.widths}, {data.widths}, {data.widths}}};
  for (std::size_t row = 0; row < rows; ++row) {
    Data& part = parts.at(part_of[row]);
    std::ranges::copy(row_of(data.inputs, data.widths.inputs, row), std::back_inserter(part.inputs));
    std::ranges::copy(row_of(data.targets, data.widths.outputs, row), std::back_inserter(part.targets));
  }
  return parts;
}

}  // namespace fascicle
