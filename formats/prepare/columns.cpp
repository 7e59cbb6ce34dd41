// Columns are found by name where both the model and the table have names, and otherwise by position.
#include "formats/prepare/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "formats/data/csv.hpp"
#include "formats/io/text.hpp"
#include "formats/prepare/encoder.hpp"

namespace fascicle::formats {
namespace {

std::vector<std::size_t> all_columns(const Table& table) {
  std::vector<std::size_t> all(table.width);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<std::size_t> without(std::vector<std::size_t> all, const std::vector<std::size_t>& some) {
  const std::set<std::size_t> dropped(some.begin(), some.end());
  std::erase_if(all, [&](std::size_t column) { return dropped.contains(column); });
  return all;
}

bool begins_with_a_word(const Table& table, std::size_t column) {
  const std::vector<std::string> cells = table.first_cells(column);
  return !cells.empty() && !is_number(cells[0]);
}

bool holds_dates(const Table& table, std::size_t column) {
  const std::vector<std::string> cells = table.first_cells(column);
  const auto dates = std::ranges::count_if(cells, [](const auto& cell) { return !is_number(cell) && is_date(cell); });
  return dates > 0 && 10 * dates >= 9 * std::ssize(cells);
}

}  // namespace

ColumnSelector::ColumnSelector(Table& table, Table& targets, const DataOptions& options)
    : table_(table),
      target_table_(targets),
      options_(options),
      names_(table),
      lags_(std::max<std::size_t>(options.columns.lags, 1)),
      learns_(table.declared.table && options.columns.inputs.empty() &&
              (options.widths.inputs == 0 || options.learn_encoding)),
      chosen_{.columns = options.columns} {
  if (options.widths.inputs % lags_ != 0) {
    table.file.fail(fmt::format("the model's {} cannot hold {} rows; give it a multiple, or _",
                                counted(options.widths.inputs, "input"), lags_));
  }
  const Columns& saved = options.columns;
  check_encodings(saved, options.widths.inputs);
  kept_ = without(all_columns(table), names_.find(options.ignore));
  if (!options.weight.empty()) {
    chosen_.weight = names_.find(std::vector{options.weight}).front();
    std::erase(kept_, *chosen_.weight);
  }
  categorical_ = names_.find(options.categories);
  if (!categorical_.empty() && !learns_ && saved.encodings.empty()) {
    table.file.fail(
        "--categories is for a table that a new model learns from, and this model takes its numbers as such");
  }
  // A model's column numbers count the target too, so a table of just the inputs is taken in its order.
  const bool spells_numbers = are_numbered(table.names);
  by_name_ = are_numbered(saved.inputs) && !spells_numbers ? kept_.size() > wanted()
                                                           : !saved.inputs.empty() && !table.names.empty();
  if (!by_name_) leave_out_index_and_dates();
  choose_targets();
  // A forecast may also read the past of its targets.
  chosen_.inputs = &targets != &table || (is_series() && !chosen_.classes) ? kept_ : without(kept_, chosen_.targets);
}

// How many inputs the model takes from a row or, if it has an encoding already, how many columns. 0 if that is open.
std::size_t ColumnSelector::wanted() const {
  return options_.columns.encodings.empty() ? options_.widths.inputs / lags_ : options_.columns.encodings.size();
}

// In the units of `wanted`.
std::size_t ColumnSelector::size_of(const Indices& columns) const {
  std::size_t size = 0;
  for (const std::size_t column : columns)
    size += verdicts_.contains(column) ? verdicts_.at(column).encoding.width() : 1;
  return size;
}

bool ColumnSelector::is_series() const { return options_.columns.lags > 0 || options_.columns.horizon > 0; }

bool ColumnSelector::holds_classes(const Table& table, std::size_t column) const {
  return options_.classes || !options_.columns.classes.empty() || begins_with_a_word(table, column);
}

std::size_t ColumnSelector::target_count() const {
  const std::size_t inputs = wanted();
  const std::size_t outputs = options_.widths.outputs;
  if (table_.declared.widths.inputs > 0) return table_.declared.widths.outputs;
  if (options_.inputs_only &&
      (inputs == 0 ? !table_.may_end_in_label || !begins_with_a_word(table_, kept_.back()) : kept_.size() <= inputs)) {
    return 0;
  }
  const bool classes = holds_classes(table_, kept_.back());
  const bool fits = inputs > 0 && kept_.size() == inputs + outputs && !learns_;
  if (outputs > 0 && (fits || !classes)) return outputs;
  if (options_.inputs_only) return 1;  // a model with no targets passes over a label, and no more
  return inputs > 0 && kept_.size() > inputs && !classes ? kept_.size() - inputs : 1;
}

void ColumnSelector::choose_targets() {
  Indices& targets = chosen_.targets;
  if (kept_.empty())
    table_.file.fail(
        fmt::format("all of its columns are ignored{}{}", left_out_.empty() ? "" : "; ", fmt::join(left_out_, "; ")));
  if (&target_table_ != &table_) {
    targets = picked_targets(target_table_, options_);
    if (targets.empty()) targets = all_columns(target_table_);
  } else if (!options_.targets.empty()) {
    targets = names_.find(options_.targets);
  } else if (by_name_ && !options_.inputs_only && !options_.columns.targets.empty()) {
    targets = names_.find(options_.columns.targets);
  } else if (!by_name_ || !options_.inputs_only) {
    targets.assign(kept_.end() - std::ptrdiff_t(std::min(target_count(), kept_.size())), kept_.end());
  }
  if (options_.classes && targets.size() > 1) {
    target_table_.file.fail(fmt::format("classes come from one target column, but there are {}", targets.size()));
  }
  chosen_.classes = targets.size() == 1 && holds_classes(target_table_, targets[0]);
}

void ColumnSelector::leave_out(std::size_t column, const std::string& objection) {
  std::erase(kept_, column);
  left_out_.push_back(fmt::format("column {} {}, so it is left out", table_.label(column), objection));
}

// These are known from the first rows, and must go before the last columns are taken for the targets.
void ColumnSelector::leave_out_index_and_dates() {
  const bool own_targets = &target_table_ == &table_;
  Indices candidates = without(without(kept_, categorical_), own_targets ? names_.find(options_.targets) : Indices());
  const bool ends_in_classes = options_.targets.empty() && (options_.classes || !options_.columns.classes.empty());
  if (own_targets && ends_in_classes && !options_.inputs_only && !candidates.empty()) candidates.pop_back();
  for (const std::size_t column : candidates) {
    if (!learns_ && kept_.size() <= wanted()) return;
    if (column == 0 && !table_.names.empty() && table_.names[0].empty()) {
      leave_out(column, "has no name and is taken for the index");
    } else if (holds_dates(table_, column)) {
      leave_out(column, "holds dates");
    }
  }
}

void ColumnSelector::heed_objections() {
  const auto others = [&] { return &target_table_ == &table_ ? without(kept_, chosen_.targets) : kept_; };
  for (const bool plain : {false, true}) {
    for (const std::size_t column : others()) {
      const Verdict& verdict = verdicts_.at(column);
      if (verdict.objection.empty() || verdict.plain != plain) continue;
      // Numbers stay if the model has an input for them, or would have no other.
      const bool fits = size_of(others()) == wanted() || (is_series() && size_of(kept_) == wanted());
      if (!plain || !(fits || (others().size() == 1 && !is_series()))) leave_out(column, verdict.objection);
    }
  }
}

// A forecast also reads the past of what it predicts, unless the model has no inputs for that.
ColumnSelector::Indices ColumnSelector::unnamed_inputs() {
  if (&target_table_ != &table_) return kept_;
  Indices others = without(kept_, chosen_.targets);
  if (chosen_.classes || chosen_.targets.empty()) return others;
  std::size_t& horizon = chosen_.columns.horizon;
  if (horizon == 0 && chosen_.columns.lags > 0 && (others.empty() || size_of(kept_) == wanted())) horizon = 1;
  return horizon == 0 || (!others.empty() && size_of(others) == wanted()) ? others : kept_;
}

void ColumnSelector::check_inputs() const {
  const std::size_t size = size_of(chosen_.inputs);
  if (size > 0 && (wanted() == 0 || size == wanted())) return;
  std::string has = counted(kept_.size(), "column");
  if (table_.declared.widths.inputs > 0 || !options_.targets.empty() || &target_table_ != &table_) {
    has = fmt::format("{} and {}", counted(chosen_.inputs.size(), "input"), counted(chosen_.targets.size(), "target"));
  } else if (!table_.names.empty()) {
    has += fmt::format(" ({})", quote_all(names_.of(kept_)));
  }
  const auto fail = [&](const std::string& problem) {
    table_.file.fail(fmt::format("{}{}{}", fmt::join(left_out_, "; "), left_out_.empty() ? "" : "; it then ", problem));
  };
  if (wanted() == 0) fail(fmt::format("has {}, which leaves no inputs; for a series, give --lags", has));
  const std::string in_rows = lags_ > 1 ? fmt::format(" in each of {} rows", lags_) : "";
  if (size > chosen_.inputs.size()) {
    fail(fmt::format("has {}, whose words and gaps make {}, but the model has {}{}; give it {}, or _",
                     counted(chosen_.inputs.size(), "input column"), counted(size, "input"), wanted(), in_rows,
                     size * lags_));
  }
  const std::size_t outputs = options_.widths.outputs;
  const bool one_over = kept_.size() == wanted() + 1 && !options_.inputs_only && &target_table_ == &table_;
  fail(fmt::format("has {}, but the model has {}{}{}; {}", has,
                   counted(wanted(), options_.columns.encodings.empty() ? "input" : "input column"), in_rows,
                   outputs > 0 ? " and " + counted(outputs, "output") : "",
                   one_over ? "if the last column is a class, give --classes"
                            : "change the model's sizes, or pick columns with --ignore and --target"));
}

// A table of plain numbers gets no encoding, so that its model stays one that any version reads.
void ColumnSelector::adopt_encodings() {
  if (std::ranges::all_of(chosen_.inputs, [&](std::size_t column) { return verdicts_.at(column).plain; })) return;
  std::vector<std::string>& remarks = table_.declared.remarks;
  Indices with_words;
  Indices with_gaps;
  std::size_t gaps = 0;
  for (const std::size_t column : chosen_.inputs) {
    const Verdict& verdict = verdicts_.at(column);
    chosen_.columns.encodings.push_back(verdict.encoding);
    if (!verdict.encoding.categories.empty()) with_words.push_back(column);
    if (verdict.missing > 0) with_gaps.push_back(column);
    gaps += verdict.missing;
    for (const std::string& remark : verdict.remarks) {
      remarks.push_back(fmt::format("{}: column {} {}", table_.file.name(), table_.label(column), remark));
    }
  }
  if (!with_words.empty()) {
    remarks.push_back(fmt::format("{}: the categories in {} become indicators, which makes {} of {}",
                                  table_.file.name(), quote_all(names_.of(with_words)),
                                  counted(size_of(chosen_.inputs), "input"), counted(chosen_.inputs.size(), "column")));
  }
  if (gaps > 0) {
    remarks.push_back(
        fmt::format("{}: has {} in {}; an indicator marks each, and a missing number becomes its column's median",
                    table_.file.name(), counted(gaps, "missing value"), quote_all(names_.of(with_gaps))));
  }
}

void ColumnSelector::name_columns() {
  const Columns& saved = options_.columns;
  const bool own_targets = &target_table_ == &table_;
  const bool picked = (own_targets && !options_.targets.empty()) || !options_.ignore.empty() || !left_out_.empty() ||
                      chosen_.weight || !chosen_.columns.encodings.empty();
  if (!table_.names.empty() || (picked && saved.inputs.empty())) {
    chosen_.columns.inputs = names_.of(chosen_.inputs);
    if (own_targets && !options_.inputs_only) chosen_.columns.targets = names_.of(chosen_.targets);
  } else if (!saved.inputs.empty() && !by_name_ && !table_.by_position) {
    table_.declared.remarks.push_back(
        fmt::format("{} has no header, so its inputs are taken to be {}", table_.file.name(), quote_all(saved.inputs)));
  }
  if (!own_targets && (!target_table_.names.empty() || !options_.targets.empty())) {
    chosen_.columns.targets = ColumnNames(target_table_).of(chosen_.targets);
  }
}

Selection ColumnSelector::finish(std::map<std::size_t, Verdict> verdicts) {
  verdicts_ = std::move(verdicts);
  if (learns_) heed_objections();
  chosen_.inputs = by_name_ ? names_.find(options_.columns.inputs) : unnamed_inputs();
  check_inputs();
  std::vector<std::string>& remarks = table_.declared.remarks;
  for (const std::string& sentence : left_out_) remarks.push_back(fmt::format("{}: {}", table_.file.name(), sentence));
  if (learns_) adopt_encodings();
  name_columns();
  if (!options_.inputs_only) return chosen_;
  if (options_.targets.empty() && table_.declared.widths.inputs == 0 && !chosen_.targets.empty()) {
    remarks.push_back(fmt::format("the model has no input for the last {}", chosen_.targets.size() == 1
                                                                                ? "column, which is left out"
                                                                                : "columns, which are left out"));
  }
  return {chosen_.inputs, {}, false, chosen_.columns, chosen_.weight};
}

}  // namespace fascicle::formats
