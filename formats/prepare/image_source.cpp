// An image is one sample, or with a patch a sample for each pixel.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/data/image.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/figure.hpp"
#include "formats/prepare/source.hpp"

namespace fascicle::formats {
namespace {

/// A picture with as many channels as one side of the model takes.
struct FittedPicture {
  Picture picture;
  std::size_t channels = 0;

  /// Rows beyond the picture repeat its edges.
  [[nodiscard]] std::vector<float> rows(std::size_t first, std::size_t count, std::size_t margin) const {
    std::vector<float> values;
    values.reserve((count + 2 * margin) * picture.grid[1] * channels);
    for (std::size_t row = first; row < first + count + 2 * margin; ++row) {
      picture.append_row(std::min(std::max(row, margin) - margin, picture.grid[0] - 1), channels, values);
    }
    return values;
  }
};

class ImageSource final : public Source {
 public:
  ImageSource(const std::filesystem::path& path, const DataOptions& options) {
    InputFile file(path);
    check_image_options(file, options);
    if (options.classes || (!options.inputs_only && !options.columns.classes.empty())) {
      file.fail("is one image, whose target is another image; for images with classes, use IDX files");
    }
    const Extent patch = options.columns.patch;
    const bool whole = patch == Extent{};
    input_.picture = read_picture(file);
    if (options.inputs_only && shows_figure(options.columns, options.widths.inputs)) centre(file, options.columns);
    grid_ = input_.picture.grid;
    const std::size_t pixels = whole ? grid_[0] * grid_[1] : patch[0] * patch[1];
    if (!fit(input_, file, pixels, options.widths.inputs)) {
      file.fail(fmt::format("{0} {1} inputs in grey or {2} in colour, but the model has {3}; {4}",
                            whole ? fmt::format("its {}x{} pixels are", grid_[0], grid_[1])
                                  : fmt::format("a patch of {}x{} is", patch[0], patch[1]),
                            pixels, 3 * pixels, options.widths.inputs,
                            whole ? "resize the image or, for a filter, give --patch" : "give the patch that fits it"));
    }
    patches_ = neighbourhoods(options, grid_, input_.channels);
    info.widths.inputs = pixels * input_.channels;
    info.columns = options.columns;
    info.image = {grid_[0], grid_[1], input_.channels};
    if (!options.inputs_only) read_target(file, options, whole ? pixels : 1);
  }

  // A strip has whole rows of pixels, and those above and below that its patches reach.
  Data read(std::size_t most) override {
    const std::size_t left = most == 0 ? 0 : grid_[0] - next_row_;
    const std::size_t count = patches_ ? std::min(lots_for(most, grid_[1]), left) : left;
    Data data{info.widths};
    if (count == 0) return data;
    std::size_t margin = 0;
    data.patches = patches_;
    if (count < grid_[0]) {
      margin = std::exchange(data.patches->window.padding[0], 0);
      data.patches->grid[0] = count + 2 * margin;
    }
    data.inputs = input_.rows(next_row_, count, margin);
    if (info.widths.outputs > 0) data.targets = target_.rows(next_row_, count, 0);
    next_row_ += count;
    if (next_row_ == grid_[0]) {
      input_ = {};
      target_ = {};
    }
    return data;
  }

 private:
  /// Chooses the channels that make `neurons` values of so many pixels, if there are any.
  bool fit(FittedPicture& side, const InputFile& file, std::size_t pixels, std::size_t neurons) {
    side.channels = neurons > 0 ? neurons / pixels : side.picture.has_colour() ? 3 : 1;
    if (neurons % pixels != 0 || side.channels > 4) return false;
    if (side.channels < 3 && side.picture.has_colour()) {
      info.remarks.push_back(fmt::format("{} is in colour, and is taken as grey to fit the model", file.name()));
    }
    if (side.channels % 2 == 1 && side.picture.is_anywhere_transparent()) {
      info.remarks.push_back(fmt::format("{} is partly transparent, and is laid on white", file.name()));
    }
    return true;
  }

  void centre(const InputFile& file, const Columns& columns) {
    Picture& picture = input_.picture;
    const std::optional<FittedFigure> fitted = fit_figure(picture, columns.canvas, columns.figure);
    if (!fitted) file.fail("is blank: no figure stands out from its ground");
    if (fitted->pixels.empty()) return;
    info.remarks.push_back(fmt::format("{} has {} pixels{}; its figure is fitted and centred, light on dark, in {}",
                                       file.name(), fmt::join(picture.grid, "x"),
                                       fitted->inverted ? " and no dark ground" : "", fmt::join(columns.canvas, "x")));
    picture = {.grid = columns.canvas, .channels = 1};
    for (const float value : fitted->pixels) picture.values.push_back(std::uint16_t(std::lround(value * UINT16_MAX)));
  }

  void read_target(const InputFile& input, const DataOptions& options, std::size_t pixels) {
    InputFile file(options.target_file);
    target_.picture = read_picture(file);
    if (target_.picture.grid != grid_) {
      file.fail(fmt::format("has {} pixels, but {} has {}; a target must be as large as its input",
                            fmt::join(target_.picture.grid, "x"), input.name(), fmt::join(grid_, "x")));
    }
    if (!fit(target_, file, pixels, options.widths.outputs)) {
      file.fail(fmt::format("is {} in grey or {} in colour, but the model has {}", counted(pixels, "target"),
                            3 * pixels, counted(options.widths.outputs, "output")));
    }
    info.widths.outputs = pixels * target_.channels;
  }

  FittedPicture input_;
  FittedPicture target_;
  Extent grid_{};
  std::optional<Patches> patches_;
  std::size_t next_row_ = 0;
};

}  // namespace

void check_image_options(const InputFile& file, const DataOptions& options) {
  if (!options.targets.empty() || !options.ignore.empty() || !options.categories.empty() ||
      options.columns.lags + options.columns.horizon > 0) {
    file.fail("is no table, so --target, --ignore, --categories, --lags and --horizon do not apply");
  }
  if (!options.inputs_only && options.target_file.empty()) {
    file.fail("has no targets; give its labels, or the clean image, with --target-file");
  }
  constexpr std::size_t widest = 1023;
  const Extent patch = options.columns.patch;
  if (patch != Extent{} && (patch[0] % 2 == 0 || patch[1] % 2 == 0 || std::ranges::max(patch) > widest)) {
    file.fail(fmt::format("a patch has its pixel in the middle, so its sides must be odd and at most {}, not {}",
                          widest, fmt::join(patch, "x")));
  }
}

std::optional<Patches> neighbourhoods(const DataOptions& options, Extent grid, std::size_t channels) {
  const Extent patch = options.columns.patch;
  if (patch == Extent{}) return std::nullopt;
  return Patches{grid, channels, {.size = patch, .padding = {patch[0] / 2, patch[1] / 2}}, true};
}

std::unique_ptr<Source> open_image(const std::filesystem::path& path, const DataOptions& options) {
  return std::make_unique<ImageSource>(path, options);
}

}  // namespace fascicle::formats
