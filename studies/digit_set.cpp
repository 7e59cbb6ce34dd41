#include "studies/digit_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "fascicle/error.hpp"
#include "formats/prepare/class_rows.hpp"

namespace fascicle::studies {
namespace {

// `part` is train or t10k. Mirrors spell the names in several ways, and some keep a file beside its gzipped self.
std::filesystem::path find_idx_file(const std::filesystem::path& folder, const std::string& part,
                                    const std::string& kind) {
  std::error_code error;
  std::map<std::string, std::filesystem::path> found;
  for (const auto& file : std::filesystem::directory_iterator(folder, error)) {
    std::string name = file.path().filename().string();
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return c == '.' ? '-' : char(std::tolower(c)); });
    const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
    if (!file.is_regular_file() || name.starts_with('-') || !has(kind)) continue;
    if (!has(part) && (part == "train" || !has("test"))) continue;
    const bool gzipped = name.ends_with("-gz");
    if (gzipped) name.resize(name.size() - 3);
    if (!name.ends_with("ubyte") && !name.ends_with("idx")) continue;
    if (!gzipped || !found.contains(name)) found[name] = file.path();
  }
  if (error) throw Error(fmt::format("{}: cannot be read as a folder: {}", folder.string(), error.message()));
  if (found.empty()) {
    throw Error(fmt::format("{}: has no {}-{}-idx{}-ubyte, plain or gzipped; it needs the four IDX files of MNIST",
                            folder.string(), part, kind, kind == "images" ? 3 : 1));
  }
  if (found.size() > 1) {
    throw Error(fmt::format("{}: has both {} and {}; keep one set in a folder", folder.string(),
                            found.begin()->second.filename().string(), found.rbegin()->second.filename().string()));
  }
  return found.begin()->second;
}

}  // namespace

DigitSet read_digit_set(const std::filesystem::path& folder) {
  const std::filesystem::path training_images = find_idx_file(folder, "train", "images");
  const std::filesystem::path training_labels = find_idx_file(folder, "train", "labels");
  const std::filesystem::path test_images = find_idx_file(folder, "t10k", "images");
  const std::filesystem::path test_labels = find_idx_file(folder, "t10k", "labels");

  DataReader training(training_images, {.format = "idx", .classes = true, .target_file = training_labels});
  const DataInfo info = training.info();
  if (!info.image)
    throw Error(fmt::format("{}: holds no images, which have rows and columns", training_images.string()));
  DataReader test(test_images, {.format = "idx", .classes = true, .columns = info.columns, .target_file = test_labels});
  if (test.info().image != info.image) {
    throw Error(fmt::format("{}: its images must have the size of those in {}, {}", test_images.string(),
                            training_images.filename().string(), fmt::join(*info.image, "x")));
  }
  return {*info.image, info.columns.classes, training.read(), test.read()};
}

std::vector<std::size_t> classes_in(const DigitSet& set, const std::vector<float>& rows) {
  const std::size_t width = set.training.widths.outputs;
  std::vector<std::size_t> classes;
  for (std::size_t first = 0; first < rows.size(); first += width)
    classes.push_back(formats::class_of({&rows[first], width}));
  return classes;
}

std::size_t smallest_class(const DigitSet& set) {
  std::vector<std::size_t> counts(set.classes.size());
  for (const std::size_t label : classes_in(set, set.training.targets)) ++counts[label];
  return std::ranges::min(counts);
}

Data first_of_each_class(const DigitSet& set, std::size_t labels) {
  const Data& all = set.training;
  if (labels > all.rows())
    throw UsageError(fmt::format("{} labels are more than the {} training images", labels, all.rows()));
  if (labels < set.classes.size())
    throw UsageError(
        fmt::format("{} labels are fewer than the {} classes, which need one each", labels, set.classes.size()));
  if (labels == all.rows()) return all;
  std::vector<std::size_t> taken(set.classes.size());
  Data few{all.widths};
  const auto append = [](const std::vector<float>& from, std::size_t row, std::size_t width, std::vector<float>& to) {
    std::copy_n(&from[row * width], width, std::back_inserter(to));
  };
  const std::vector<std::size_t> classes = classes_in(set, all.targets);
  for (std::size_t row = 0; row < classes.size(); ++row) {
    if (++taken[classes[row]] > labels / set.classes.size()) continue;
    append(all.inputs, row, all.widths.inputs, few.inputs);
    append(all.targets, row, all.widths.outputs, few.targets);
  }
  return few;
}

Data first_rows(const Data& data, std::size_t most) {
  const std::size_t rows = std::min(most, data.rows());
  return {data.widths,
          {data.inputs.data(), data.inputs.data() + rows * data.widths.inputs},
          {data.targets.data(), data.targets.data() + rows * data.widths.outputs}};
}

}  // namespace fascicle::studies
