// A table's rows become samples: the inputs of the last `lags` rows, oldest first, and the targets `horizon` rows on.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <utility>

#include "engine/runtime/scope.hpp"
#include "fascicle/error.hpp"
#include "formats/data/table.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/class_rows.hpp"
#include "formats/prepare/classes.hpp"
#include "formats/prepare/columns.hpp"
#include "formats/prepare/encoder.hpp"
#include "formats/prepare/source.hpp"
#include "formats/prepare/survey.hpp"

namespace fascicle::formats {
namespace {

// A table that begins with so many numbers is streamed, unless the options ask to learn from all of it.
constexpr std::size_t cells_surveyed = 1'000'000;
constexpr std::size_t rows_between_polls = 4096;

std::unique_ptr<Table> open_targets(const Table& table, const DataOptions& options) {
  if (options.target_file.empty()) return nullptr;
  if (!table.declared.table) {
    table.file.fail("has its targets in its own columns; --target-file is for tables, arrays, IDX data and images");
  }
  if (options.inputs_only) return nullptr;
  const bool has_format = !format_of(options.target_file, {}).empty();
  std::unique_ptr<Table> targets = open_table(
      options.target_file, {.format = has_format ? "" : options.format,
                            .header = options.header,
                            .targets = options.targets,
                            .columns = {.targets = options.columns.targets, .classes = options.columns.classes}});
  if (!targets->next()) targets->file.fail("has no rows of data");
  return targets;
}

class TableSource final : public Source {
 public:
  TableSource(std::unique_ptr<Table> table, const DataOptions& options)
      : table_(std::move(table)),
        target_file_(open_targets(*table_, options)),
        classes_(options.columns.classes, options.classes),
        series_(options.columns.lags > 0 || options.columns.horizon > 0) {
    if (std::max(options.columns.lags, options.columns.horizon) > INT32_MAX) {
      table_->file.fail(fmt::format("the lags and the horizon may each be at most {}", INT32_MAX));
    }
    if (!table_->next()) table_->file.fail("has no rows of data");
    choose_columns(options);
    lags_ = std::max<std::size_t>(chosen_.columns.lags, 1);
    horizon_ = options.inputs_only ? 0 : chosen_.columns.horizon;
    if (chosen_.classes && classes_.collecting()) collect_classes();
    if (!find_sample()) {
      require_a_target();
      table_->file.fail(fmt::format("has {}, too few for {} and a horizon of {}", counted(rows_read_, "row"),
                                    counted(lags_, "lag"), horizon_));
    }
    describe(options);
  }

  Data read(std::size_t most) override {
    const std::size_t held = rows_ + (survey_ ? survey_->rows() - next_surveyed_ : 0);
    Data data{info.widths};
    data.inputs.reserve(std::min(most, held - std::min(held, lags_ - 1)) * info.widths.inputs);
    for (std::size_t count = 0; count < most && find_sample(); ++count) {
      data.inputs.insert(data.inputs.end(), inputs_.begin(), inputs_.begin() + std::ptrdiff_t(info.widths.inputs));
      const auto targets = next_targets();
      if (chosen_.classes) {
        append_class(std::size_t(*targets), info.widths.outputs, data.targets);
      } else {
        data.targets.insert(data.targets.end(), targets, targets + std::ssize(chosen_.targets));
      }
      if (chosen_.weight) data.weights.push_back(weights_[lags_ - 1 + horizon_]);
      drop_row();
    }
    pass_on_remarks();
    return data;
  }

 private:
  [[nodiscard]] Table& target_table() const { return target_file_ ? *target_file_ : *table_; }

  void choose_columns(const DataOptions& options) {
    ColumnSelector selector(*table_, target_table(), options);
    chosen_ = selector.draft();
    if (options.inputs_only) chosen_.targets.clear();
    if (selector.learns())
      take_survey(selector.categorical(), options.learn_encoding || (chosen_.classes && !options.inputs_only));
    chosen_ = selector.finish(survey_ ? survey_->verdicts() : std::map<std::size_t, Verdict>());
    const std::vector<Encoding>& encodings = chosen_.columns.encodings;
    encoders_.reserve(chosen_.inputs.size());
    for (const std::size_t column : chosen_.inputs) {
      encoders_.emplace_back(column, encodings.empty() ? std::nullopt : std::optional(encodings[encoders_.size()]));
    }
    row_width_ = encodings.empty() ? chosen_.inputs.size() : encoded_width(chosen_.columns);
    if (survey_ && ended_) warn_of_constant_target();
  }

  void take_survey(const std::vector<std::size_t>& categorical, bool whole) {
    Survey& survey = survey_.emplace(*table_, chosen_.inputs, categorical);
    const auto enough = [&] { return survey.has_only_numbers() && survey.rows() * table_->width >= cells_surveyed; };
    while ((whole || !enough()) && next_row()) survey.add(*table_);
    require_a_target();
  }

  void collect_classes() {
    while (!ended_) hold_row();
    require_a_target();
    std::vector<float> labels(targets_.begin(), targets_.end());
    classes_.finish(labels, target_table());
    targets_.assign(labels.begin(), labels.end());
    chosen_.columns.classes = classes_.names();
  }

  // Moves on in the tables, which at first stand at a row already.
  bool advance() {
    if (ended_) return false;
    if (rows_read_ % rows_between_polls == 0) engine::poll();
    ended_ = rows_read_ > 0 && !table_->next();
    if (target_file_ && rows_read_ > 0 && target_file_->next() == ended_) {
      const auto [shorter, longer] = ended_ ? std::pair(&table_, &target_file_) : std::pair(&target_file_, &table_);
      (*shorter)->file.fail(fmt::format("has {}, but {} has more; each row of inputs needs a row of targets",
                                        counted(rows_read_, "row"), (*longer)->file.name()));
    }
    if (!ended_) ++rows_read_;
    return !ended_;
  }

  // Moves to the next row that is of use, and holds its targets. In a series, a row without them still gives inputs.
  bool next_row() {
    while (advance()) {
      bool whole = true;
      for (const std::size_t column : chosen_.targets) {
        const std::optional<float> target = read_target(column);
        if (!target && std::exchange(whole, false) && rows_without_target_++ == 0) {
          first_without_target_ = target_table().place(column);
        }
        targets_.push_back(target.value_or(NAN));
      }
      if (chosen_.weight && (whole || series_)) weights_.push_back(whole ? read_weight(*chosen_.weight) : 0);
      if (whole || series_) return true;
      targets_.resize(targets_.size() - chosen_.targets.size());
    }
    return false;
  }

  std::optional<float> read_target(std::size_t column) {
    Table& table = target_table();
    if (chosen_.classes) {
      const std::optional<std::size_t> index = classes_.of(table, column);
      return index ? std::optional(float(*index)) : std::nullopt;
    }
    const Cell cell = table.cell(column);
    if (cell.kind == Cell::Kind::number) return cell.number;
    if (cell.kind == Cell::Kind::missing) return std::nullopt;
    if (const std::optional<bool> truth = to_boolean(cell.text)) return *truth ? 1 : 0;
    table.fail(column, fmt::format("{} is not a finite number{}", quote(cell.text),
                                   chosen_.targets.size() == 1
                                       ? " like the targets before it; mend it, or give --classes"
                                       : "; mend it, or give this one column as --target if it holds classes"));
  }

  float read_weight(std::size_t column) {
    const Cell cell = table_->cell(column);
    if (cell.kind != Cell::Kind::number || !(cell.number >= 0))
      table_->fail(column, fmt::format("{} is no weight, which is a number of 0 or more", quote(table_->text(column))));
    return cell.number;
  }

  // Encodes the next row, from the survey while it has any.
  bool hold_row() {
    row_.clear();
    if (survey_) {
      for (std::size_t i = 0; i < encoders_.size(); ++i) {
        encoders_[i].append(survey_->cell(next_surveyed_, chosen_.inputs[i]), row_);
      }
      if (++next_surveyed_ == survey_->rows()) survey_.reset();
    } else {
      if (!next_row()) return false;
      for (Encoder& encoder : encoders_) encoder.append(*table_, row_);
    }
    inputs_.insert(inputs_.end(), row_.begin(), row_.end());
    ++rows_;
    return true;
  }

  void drop_row() {
    inputs_.erase(inputs_.begin(), inputs_.begin() + std::ptrdiff_t(row_width_));
    targets_.erase(targets_.begin(), targets_.begin() + std::ssize(chosen_.targets));
    if (chosen_.weight) weights_.pop_front();
    --rows_;
  }

  // Those of the sample that starts at the first row held.
  [[nodiscard]] std::deque<float>::const_iterator next_targets() const {
    return targets_.begin() + std::ptrdiff_t((lags_ - 1 + horizon_) * chosen_.targets.size());
  }

  // Reads on until a sample starts at the first row held; false if there is no other.
  bool find_sample() {
    for (;; drop_row()) {
      while (rows_ < lags_ + horizon_) {
        if (!hold_row()) return false;
      }
      // In a .fld file, which has no missing cells, NaN is a value like any other.
      const auto targets = next_targets();
      if (rows_without_target_ == 0 ||
          std::none_of(targets, targets + std::ssize(chosen_.targets), [](float value) { return std::isnan(value); })) {
        return true;
      }
    }
  }

  void require_a_target() const {
    if (rows_without_target_ < rows_read_) return;
    throw Error(
        fmt::format("{}: the target is missing here and in every other row; if another column is the target, "
                    "give --target",
                    first_without_target_));
  }

  void warn_of_constant_target() const {
    if (chosen_.classes || chosen_.targets.size() != 1 || rows_read_ - rows_without_target_ < 2) return;
    const float first = *std::ranges::find_if_not(targets_, [](float value) { return std::isnan(value); });
    if (std::ranges::any_of(targets_, [&](float value) { return value < first || value > first; })) return;
    engine::warn(
        fmt::format("{}: the target, column {}, is {} in every row; being constant, it leaves nothing to "
                    "learn. If another column is the target, give --target",
                    target_table().file.name(), target_table().label(chosen_.targets[0]), first));
  }

  // What concerns the rows is summed up once, after the last of them.
  void pass_on_remarks() {
    for (Table* table : {table_.get(), &target_table()}) {
      std::ranges::move(std::exchange(table->declared.remarks, {}), std::back_inserter(info.remarks));
    }
    if (!ended_ || std::exchange(summed_up_, true)) return;
    if (rows_without_target_ > 0) {
      info.remarks.push_back(fmt::format(
          "{}: the target is missing; {} with no target {} left out", first_without_target_,
          counted(rows_without_target_, series_ ? "sample" : "row"), rows_without_target_ == 1 ? "is" : "are"));
    }
    for (const Encoder& encoder : encoders_) encoder.add_remarks(info.remarks);
  }

  [[nodiscard]] std::size_t output_count(const DataOptions& options) const {
    const std::size_t outputs = options.widths.outputs;
    const std::size_t found = chosen_.classes ? classes_.names().size() : chosen_.targets.size();
    if (options.inputs_only || (found == outputs && found > 0)) return found;
    if (chosen_.classes && found == 2 && outputs == 1) return 1;
    if (found == 0)
      table_->file.fail(table_->is_array ? "has no targets; give them with --target-file" : "has no targets");
    if (outputs == 0) return found;
    target_table().file.fail(fmt::format(
        "has {}, but the model has {}; {}",
        chosen_.classes ? fmt::format("{} classes ({})", found, quote_all(classes_.names())) : counted(found, "target"),
        counted(outputs, "output"), found == 1 ? "if the target is a class, give --classes" : "it needs one for each"));
  }

  void describe(const DataOptions& options) {
    info = table_->declared;
    info.remarks.clear();
    pass_on_remarks();
    info.widths = {row_width_ * lags_, output_count(options)};
    info.columns = chosen_.columns;
    const std::vector<Encoding>& encodings = chosen_.columns.encodings;
    if (!encodings.empty()) info.input_scaling = info.output_scaling = {};
    if (!info.input_scaling.empty()) follow_columns();
    if (target_file_) return;
    std::map<std::size_t, std::size_t> latest_of_column;
    for (std::size_t i = 0, input = info.widths.inputs - row_width_; i < chosen_.inputs.size(); ++i) {
      latest_of_column.emplace(chosen_.inputs[i], input);
      input += encodings.empty() ? 1 : encodings[i].width();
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

  std::unique_ptr<Table> table_;
  std::unique_ptr<Table> target_file_;
  Selection chosen_;
  Classes classes_;
  std::vector<Encoder> encoders_;
  bool series_;
  std::size_t lags_ = 1;
  std::size_t horizon_ = 0;
  std::size_t row_width_ = 0;

  std::size_t rows_read_ = 0;
  std::size_t rows_without_target_ = 0;
  std::string first_without_target_;
  bool ended_ = false;
  bool summed_up_ = false;

  // The rows that were read and are not used up: `rows_` encoded ones, then the rest of the survey's. The targets are
  // those of both, with a class as its index and NaN for a missing one.
  std::deque<float> inputs_;
  std::deque<float> targets_;
  std::deque<float> weights_;  // of the same rows as the targets
  std::size_t rows_ = 0;
  std::optional<Survey> survey_;
  std::size_t next_surveyed_ = 0;
  std::vector<float> row_;
};

}  // namespace

std::unique_ptr<Source> table_source(std::unique_ptr<Table> table, const DataOptions& options) {
  return std::make_unique<TableSource>(std::move(table), options);
}

}  // namespace fascicle::formats
