// Three shares, the numbers of inputs and outputs, the range of each, then a sample a line.
#include <fmt/format.h>

#include <algorithm>

#include "formats/data/table.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

class Samples final : public Table {
 public:
  explicit Samples(const std::filesystem::path& path) : Table(path), words_(file) {
    std::array<double, 3> shares{};
    for (double& share : shares) share = words_.next_number("the training, validation and test shares");
    if (shares[0] <= 0 || std::ranges::min(shares) < 0) {
      file.fail(words_.line(), fmt::format("the shares are {}, but none may be negative, and training needs one",
                                           fmt::join(shares, " ")));
    }
    declared.shares = shares;
    declared.widths = read_widths(words_, file);
    width = declared.widths.inputs + declared.widths.outputs;
    for (std::size_t i = 0; i < declared.widths.inputs; ++i) declared.input_scaling.push_back(read_range(true));
    for (std::size_t i = 0; i < declared.widths.outputs; ++i) declared.output_scaling.push_back(read_range(false));
  }

  bool next() override {
    const std::size_t last_start = line_;
    const std::size_t last_end = words_.line();
    line_ = words_.next_numbers(width, values_);
    if (values_.empty()) return false;
    // Samples may share a line, or each take several; both at once means that a line has too few or too many.
    const bool shares_a_line = last_start > 0 && line_ == last_end;
    const bool last_was_short = shares_a_line && last_start < last_end;
    if (last_was_short || (shares_a_line && words_.line() > line_) || values_.size() < width) {
      file.fail(last_was_short ? last_start : line_,
                fmt::format("a sample is {} numbers, but this line has another count", width));
    }
    return true;
  }

 private:
  // An input's range goes to [-1, 1], an output's to [0, 1].
  Scale read_range(bool input) {
    const float low = words_.next_number("the low end of a range");
    const float high = words_.next_number("the high end of a range");
    if (high < low) file.fail(words_.line(), fmt::format("the range {} {} must have its low end first", low, high));
    if (high == low) return {low, input ? 0.0F : 1.0F, input ? 0.0F : 0.5F};
    return {low, float((input ? 2 : 1) / (double(high) - low)), input ? -1.0F : 0.0F};
  }

  Words words_;
};

}  // namespace

std::unique_ptr<Table> open_samples(const std::filesystem::path& path) { return std::make_unique<Samples>(path); }

}  // namespace fascicle::formats
