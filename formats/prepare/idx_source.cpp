// The inputs are one IDX file and the targets another: labels, numbers, or clean images.
#include <fmt/format.h>

#include <algorithm>

#include "formats/data/idx.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/class_rows.hpp"
#include "formats/prepare/classes.hpp"
#include "formats/prepare/column_names.hpp"
#include "formats/prepare/source.hpp"

namespace fascicle::formats {
namespace {

std::optional<std::array<std::size_t, 3>> image_in(const IdxFile& idx) {
  const std::vector<std::size_t> sizes = idx.row_sizes();
  if (sizes.size() != 2 && sizes.size() != 3) return std::nullopt;
  return std::array{sizes[0], sizes[1], sizes.size() == 3 ? sizes[2] : 1};
}

class IdxSource final : public Source {
 public:
  IdxSource(const std::filesystem::path& path, const DataOptions& options) : inputs_(path) {
    DataOptions of_inputs = options;
    if (!options.target_file.empty()) of_inputs.targets.clear();  // which are columns of that file
    check_image_options(inputs_.file, of_inputs);
    info.columns = options.columns;
    info.image = image_in(inputs_);
    info.widths.inputs = inputs_.width;
    if (const Extent patch = options.columns.patch; patch != Extent{}) {
      if (!info.image) inputs_.file.fail(fmt::format("has {}, but a patch needs images", inputs_.contents()));
      const auto [rows, columns, channels] = *info.image;
      patches_ = neighbourhoods(options, {rows, columns}, channels);
      samples_in_a_row_ = rows * columns;
      info.widths.inputs = patch[0] * patch[1] * channels;
    }
    if (options.widths.inputs > 0 && options.widths.inputs != info.widths.inputs) {
      inputs_.file.fail(fmt::format("has {}, so {} a sample, but the model has {}{}", inputs_.contents(),
                                    counted(info.widths.inputs, "input"), options.widths.inputs,
                                    inputs_.holds_labels() ? "; give the images, and these as --target-file" : ""));
    }
    if (!options.inputs_only) open_targets(options);
  }

  Data read(std::size_t most) override {
    Data data{info.widths, inputs_.read(lots_for(most, samples_in_a_row_)), {}, patches_};
    const std::size_t count = data.inputs.size() / inputs_.width;
    if (!labels_.empty()) {
      for (const float label : std::span(labels_).subspan(next_row_, count)) {
        append_class(std::size_t(label), info.widths.outputs, data.targets);
      }
    } else if (!picked_.empty()) {
      for (std::size_t row = 0; row < count && targets_->next(); ++row) {
        for (const std::size_t column : picked_) data.targets.push_back(targets_->cell(column).number);
      }
    } else if (targets_) {
      data.targets = targets_->read(count);
    }
    next_row_ += count;
    return data;
  }

 private:
  void open_targets(const DataOptions& options) {
    IdxFile& targets = targets_.emplace(options.target_file);
    const auto image = image_in(targets);
    pick_columns(options);
    const std::size_t width = picked_.empty() ? targets.width : picked_.size();
    const bool classes = targets.holds_labels() || options.classes || !options.columns.classes.empty();
    std::string_view needs;
    if (targets.rows() != inputs_.rows()) needs = "it needs one for each";
    if (classes && width > 1) needs = "classes need one label for each, so pick a column with --target";
    if (patches_ && (classes || !image || Extent{(*image)[0], (*image)[1]} != patches_->grid)) {
      needs = "a filter needs clean images of the same size";
    }
    if (!needs.empty()) {
      targets.file.fail(fmt::format("has {}, which do not match the {} in {}; {}", targets.contents(),
                                    inputs_.contents(), inputs_.file.name(), needs));
    }
    if (classes) read_labels(options);
    const std::size_t found = classes ? info.columns.classes.size() : width / samples_in_a_row_;
    const std::size_t outputs = options.widths.outputs;
    info.widths.outputs = outputs == 0 ? found : outputs;
    if (info.widths.outputs == found || (classes && found == 2 && outputs == 1)) return;
    targets.file.fail(fmt::format("has {}, but the model has {}; it needs one for each",
                                  classes ? fmt::format("{} classes ({})", found, quote_all(info.columns.classes))
                                          : counted(found, "target") + " a sample",
                                  counted(outputs, "output")));
  }

  void pick_columns(const DataOptions& options) {
    IdxFile& targets = *targets_;
    const bool is_table = targets.row_sizes().size() == 1;
    if (!is_table && options.targets.empty()) return;
    if (!is_table && targets.width > 1)
      targets.file.fail(fmt::format("has {}, and --target picks columns of a table", targets.contents()));
    picked_ = picked_targets(targets, options);
    if (!picked_.empty()) {
      targets.bytes_are_pixels = false;
      info.columns.targets = ColumnNames(targets).of(picked_);
    } else if (targets.width > 1 && options.widths.outputs == 0) {
      info.remarks.push_back(
          fmt::format("all {} columns of {} are targets; --target picks some, and --classes makes one a class",
                      targets.width, targets.file.name()));
    }
  }

  void read_labels(const DataOptions& options) {
    Classes classes(options.columns.classes, true);
    const std::size_t column = picked_.empty() ? 0 : picked_[0];
    while (targets_->next()) labels_.push_back(float(classes.of(*targets_, column).value()));  // IDX has no gaps
    if (classes.collecting()) classes.finish(labels_, *targets_);
    info.columns.classes = classes.names();
    info.remarks = targets_->declared.remarks;
  }

  IdxFile inputs_;
  std::optional<IdxFile> targets_;
  std::vector<std::size_t> picked_;  // the columns of the targets, unless they are all
  std::vector<float> labels_;        // each row's class, if the targets are classes
  std::optional<Patches> patches_;
  std::size_t samples_in_a_row_ = 1;
  std::size_t next_row_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_idx(const std::filesystem::path& path, const DataOptions& options) {
  return std::make_unique<IdxSource>(path, options);
}

}  // namespace fascicle::formats
