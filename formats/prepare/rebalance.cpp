#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "fascicle/data.hpp"
#include "fascicle/error.hpp"
#include "formats/prepare/class_rows.hpp"

namespace fascicle {

Data rebalanced(const Data& data, double share, std::uint64_t seed) {
  if (!(share >= 0 && share < 1))
    throw Error(fmt::format("the share to rebalance to is at least 0 and under 1, not {}", share));
  const auto [inputs, outputs] = data.widths;
  if (data.patches || outputs > 2 || !formats::are_classes(data.target_view()))
    throw Error("only rows of two classes can be rebalanced, with the targets 0 and 1");
  const auto targets_of = [&](std::size_t row) {
    return std::span(data.targets).subspan(row * data.widths.outputs, data.widths.outputs);
  };

  const std::size_t rows = data.rows();
  std::array<std::size_t, 2> sizes{};
  for (std::size_t row = 0; row < rows; ++row) ++sizes.at(formats::class_of(targets_of(row)));
  const std::size_t commoner = sizes[1] > sizes[0] ? 1 : 0;
  const auto rare = double(sizes.at(1 - commoner));
  if (rare >= share * double(rows)) return data;
  constexpr double rounding = 1e-6;  // or a share of 0.1 would allow 8.99... rows for each rare one
  auto wanted = std::size_t(rare * (1 - share) / share + rounding);
  if (wanted == 0) {
    throw Error(fmt::format("cannot rebalance classes of {} and {} rows to a share of {}: only one class would be left",
                            sizes[0], sizes[1], share));
  }

  // Taking each row with the chance wanted / left makes every choice of rows equally likely.
  std::size_t left = sizes.at(commoner);
  std::mt19937_64 random(seed);
  Data kept{data.widths};
  for (std::size_t row = 0; row < rows; ++row) {
    if (formats::class_of(targets_of(row)) == commoner) {
      if (random() % left-- >= wanted) continue;
      --wanted;
    }
    std::ranges::copy(std::span(data.inputs).subspan(row * inputs, inputs), std::back_inserter(kept.inputs));
    std::ranges::copy(targets_of(row), std::back_inserter(kept.targets));
    if (!data.weights.empty()) kept.weights.push_back(data.weights.at(row));
  }
  return kept;
}

}  // namespace fascicle
