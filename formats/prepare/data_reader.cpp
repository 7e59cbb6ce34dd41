// A table's rows become samples: the inputs of the last `lags` rows, oldest first, and the targets `horizon` rows on.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "fascicle/data.hpp"
#include "formats/data/table.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/class_rows.hpp"
#include "formats/prepare/classes.hpp"
#include "formats/prepare/columns.hpp"
#include "formats/prepare/source.hpp"

namespace fascicle {
namespace {

using formats::counted;

class TableSource final : public formats::Source {
 public:
  TableSource(const std::filesystem::path& file, const DataOptions& options)
      : table_(formats::open_table(file, options)), classes_(options.columns.classes, options.classes) {
    if (!options.target_file.empty()) {
      table_->file.fail("has its targets in its own columns; --target-file is for IDX data and images");
    }
    if (std::max(options.columns.lags, options.columns.horizon) > INT32_MAX) {
      table_->file.fail(fmt::format("the lags and the horizon may each be at most {}", INT32_MAX));
    }
    if (!table_->next()) table_->file.fail("has no rows of data");
    chosen_ = formats::select_columns(*table_, options);
    chosen_.classes &= !options.inputs_only;
    lags_ = std::max<std::size_t>(chosen_.columns.lags, 1);
    horizon_ = options.inputs_only ? 0 : chosen_.columns.horizon;
    take_row();
    if (chosen_.classes && classes_.collecting()) {
      hold(all_samples);
      classes_.finish(targets_, *table_);
      chosen_.columns.classes = classes_.names();
    }
    if (hold(1) == 0) {
      table_->file.fail(fmt::format("has {}, too few for {} and a horizon of {}", counted(rows_, "row"),
                                    counted(lags_, "lag"), horizon_));
    }
    describe(options);
  }

  Data read(std::size_t most) override {
    const std::size_t count = std::min(hold(most), most);
    const std::size_t per_row = chosen_.inputs.size();
    const std::size_t targets_per_row = chosen_.targets.size();
    Data data{info.widths};
    data.inputs.reserve(count * info.widths.inputs);
    data.targets.reserve(count * info.widths.outputs);
    for (std::size_t row = first_; row < first_ + count; ++row) {
      const float* const inputs = inputs_.data() + row * per_row;
      const float* const targets = targets_.data() + (row + lags_ - 1 + horizon_) * targets_per_row;
      data.inputs.insert(data.inputs.end(), inputs, inputs + info.widths.inputs);
      if (chosen_.classes) {
        formats::append_class(std::size_t(*targets), info.widths.outputs, data.targets);
      } else {
        data.targets.insert(data.targets.end(), targets, targets + targets_per_row);
      }
    }
    first_ += count;
    if (2 * first_ >= rows_) {
      inputs_ = {inputs_.begin() + std::ptrdiff_t(first_ * per_row), inputs_.end()};
      targets_ = {targets_.begin() + std::ptrdiff_t(first_ * targets_per_row), targets_.end()};
      rows_ -= std::exchange(first_, 0);
    }
    return data;
  }

 private:
  void take_row() {
    for (const std::size_t column : chosen_.inputs) inputs_.push_back(table_->number(column));
    for (const std::size_t column : chosen_.targets) {
      if (!chosen_.classes && chosen_.targets.size() == 1 && table_->is_text(column)) {
        table_->fail(column,
                     fmt::format("{} is not a finite number like the targets before it; mend it, or give --classes",
                                 formats::quote(table_->text(column))));
      }
      targets_.push_back(chosen_.classes ? float(classes_.of(*table_, column)) : table_->number(column));
    }
    ++rows_;
  }

  // Reads until the rows held make this many samples, and says how many they make.
  std::size_t hold(std::size_t samples) {
    const auto made = [&] { return rows_ - std::min(rows_, first_ + lags_ - 1 + horizon_); };
    while (more_ && made() < samples) {
      more_ = table_->next();
      if (more_) take_row();
    }
    return made();
  }

  [[nodiscard]] std::size_t output_count(const DataOptions& options) const {
    const std::size_t outputs = options.widths.outputs;
    const std::size_t found = chosen_.classes ? classes_.names().size() : chosen_.targets.size();
    if (options.inputs_only || (found == outputs && found > 0)) return found;
    if (chosen_.classes && found == 2 && outputs == 1) return 1;
    if (found == 0) table_->file.fail("has no targets");
    if (outputs == 0) return found;
    table_->file.fail(fmt::format(
        "has {}, but the model has {}; {}",
        chosen_.classes ? fmt::format("{} classes ({})", found, formats::quote_all(classes_.names()))
                        : counted(found, "target"),
        counted(outputs, "output"), found == 1 ? "if the target is a class, give --classes" : "it needs one for each"));
  }

  void describe(const DataOptions& options) {
    info = table_->declared;
    info.widths = {chosen_.inputs.size() * lags_, output_count(options)};
    info.columns = chosen_.columns;
    if (!info.input_scaling.empty()) follow_columns();
    std::map<std::size_t, std::size_t> latest_of_column;
    for (std::size_t input = info.widths.inputs - chosen_.inputs.size(); const std::size_t column : chosen_.inputs) {
      latest_of_column.emplace(column, input++);
    }
    for (const std::size_t target : chosen_.targets) {
      if (latest_of_column.contains(target)) info.latest.push_back(latest_of_column.at(target));
    }
    if (info.latest.size() < chosen_.targets.size()) info.latest.clear();
  }

  // A file's own ranges are by column, and the model's scaling is by neuron.
  void follow_columns() {
    std::vector<Scale> by_column = std::exchange(info.input_scaling, {});
    by_column.insert(by_column.end(), info.output_scaling.begin(), info.output_scaling.end());
    info.output_scaling.clear();
    for (std::size_t i = 0; i < info.widths.inputs; ++i) {
      info.input_scaling.push_back(by_column[chosen_.inputs[i % chosen_.inputs.size()]]);
    }
    if (chosen_.classes) return;
    for (const std::size_t column : chosen_.targets) info.output_scaling.push_back(by_column[column]);
  }

  std::unique_ptr<formats::Table> table_;
  formats::Selection chosen_;
  formats::Classes classes_;
  std::size_t lags_ = 1;
  std::size_t horizon_ = 0;
  bool more_ = true;

  // The rows held, of which those before `first_` are used up. A class is held as its index.
  std::vector<float> inputs_;
  std::vector<float> targets_;
  std::size_t rows_ = 0;
  std::size_t first_ = 0;
};

// MNIST's names are train-images-idx3-ubyte, or train-images.idx3-ubyte.
std::unique_ptr<formats::Source> open_source(const std::filesystem::path& file, const DataOptions& options) {
  const std::string name = formats::lower_case(file.filename().string());
  std::string format = formats::format_of(file, options);
  if (format.empty() && name.find("idx") != std::string::npos) format = ".idx";
  if (format.starts_with(".idx") || format.ends_with("ubyte")) return formats::open_idx(file, options);
  for (const std::string_view image : {".image", ".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pnm"}) {
    if (format == image) return formats::open_image(file, options);
  }
  return std::make_unique<TableSource>(file, options);
}

}  // namespace

class DataReader::Impl {
 public:
  std::unique_ptr<formats::Source> source;
};

DataReader::DataReader(const std::filesystem::path& file, const DataOptions& options)
    : impl_(std::make_unique<Impl>(Impl{open_source(file, options)})) {}
DataReader::DataReader(DataReader&&) noexcept = default;
DataReader& DataReader::operator=(DataReader&&) noexcept = default;
DataReader::~DataReader() = default;

const DataInfo& DataReader::info() const { return impl_->source->info; }
Data DataReader::read(std::size_t most) { return impl_->source->read(most); }

}  // namespace fascicle
