#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "fascicle/data.hpp"
#include "fascicle/error.hpp"
#include "formats/prepare/class_rows.hpp"

namespace fascicle {
namespace {

std::span<const float> row_of(const std::vector<float>& values, std::size_t width, std::size_t row) {
  return std::span(values).subspan(row * width, width);
}

// What is dealt out whole: a sample or, of patches, an image; of a single image, a row of its patches.
class Lots {
 public:
  explicit Lots(const Data& data)
      : data_(data), patches_(data.patches), size_(data.widths.inputs), count_(data.rows()) {
    if (!patches_ || count_ == 0) return;
    size_ = patches_->grid[0] * patches_->grid[1] * patches_->channels;
    count_ = data.inputs.size() / size_;
    if (count_ > 1) return;
    count_ = patches_->window.places(patches_->grid)[0];
    size_ /= patches_->grid[0];
    patches_->grid[0] = patches_->window.size[0];
    patches_->window.padding[0] = 0;
    lines_ = true;
  }

  [[nodiscard]] std::size_t count() const { return count_; }

  [[nodiscard]] Data room_for(std::size_t lots) const {
    Data part{.widths = data_.widths, .patches = patches_};
    part.inputs.reserve(lots * size_ * (lines_ ? patches_->grid[0] : 1));
    return part;
  }

  void add(std::size_t lot, Data& part) const {
    std::ranges::copy(row_of(data_.targets, data_.targets.size() / count_, lot), std::back_inserter(part.targets));
    std::ranges::copy(row_of(data_.weights, data_.weights.size() / count_, lot), std::back_inserter(part.weights));
    const auto append = [&](std::size_t row) {
      const std::span<const float> values = row_of(data_.inputs, size_, row);
      part.inputs.insert(part.inputs.end(), values.begin(), values.end());
    };
    if (!lines_) return append(lot);
    const Patches& whole = *data_.patches;
    const std::size_t above = whole.window.padding[0];
    for (std::size_t line = 0; line < whole.window.size[0]; ++line) {
      const std::size_t padded = lot * whole.window.stride[0] + line;
      const std::size_t nearest = std::clamp(padded, above, above + whole.grid[0] - 1);
      if (nearest == padded || whole.repeats_edges) {
        append(nearest - above);
      } else {
        part.inputs.resize(part.inputs.size() + size_);
      }
    }
  }

 private:
  const Data& data_;
  std::optional<Patches> patches_;  // of a part
  std::size_t size_;
  std::size_t count_;
  bool lines_ = false;
};

// The lots in random order, those of a class together.
std::vector<std::size_t> shuffled_by_class(const Data& data, std::size_t lots, std::uint64_t seed) {
  std::vector<std::size_t> order(lots);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 random(seed);  // std::shuffle would differ from one standard library to the next
  for (std::size_t left = order.size(); left > 1; --left) std::swap(order[left - 1], order[random() % left]);
  if (data.patches || !formats::are_classes(data.target_view())) return order;
  std::vector<std::vector<std::size_t>> by_class(std::max<std::size_t>(data.widths.outputs, 2));
  for (const std::size_t row : order)
    by_class[formats::class_of(row_of(data.targets, data.widths.outputs, row))].push_back(row);
  order.clear();
  for (const std::vector<std::size_t>& rows : by_class) order.insert(order.end(), rows.begin(), rows.end());
  return order;
}

}  // namespace

std::array<Data, 3> split(const Data& data, std::array<double, 3> shares, std::optional<std::uint64_t> seed) {
  const Lots lots(data);
  const std::size_t rows = lots.count();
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
    for (const std::size_t row : shuffled_by_class(data, rows, *seed)) {
      std::ranges::transform(owed, sizes, owed.begin(),
                             [](double sum, std::size_t size) { return sum + double(size); });
      auto* const furthest = std::ranges::max_element(owed);
      *furthest -= double(rows);
      part_of[row] = std::uint8_t(furthest - owed.begin());
    }
  } else {
    for (std::size_t row = ends[0]; row < rows; ++row) part_of[row] = row < ends[1] ? 1 : 2;
  }

  std::array<Data, 3> parts{lots.room_for(sizes[0]), lots.room_for(sizes[1]), lots.room_for(sizes[2])};
  for (std::size_t row = 0; row < rows; ++row) lots.add(row, parts.at(part_of[row]));
  return parts;
}

}  // namespace fascicle
