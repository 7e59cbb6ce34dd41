#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fascicle/data.hpp"
#include "formats/data/table.hpp"
#include "formats/prepare/column_kinds.hpp"
#include "formats/prepare/column_names.hpp"

namespace fascicle::formats {

/// Which columns of a table are what.
struct Selection {
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> targets;
  bool classes = false;  ///< the one target column names a class
  Columns columns;       ///< the model's, brought up to date
  std::optional<std::size_t> weight{};
};

/// Chooses the targets at once, and the inputs when a survey has told what the other columns hold.
class ColumnSelector {
 public:
  /// The tables must stand at their first rows. `targets` is `table` itself, unless they have a file of their own.
  ColumnSelector(Table& table, Table& targets, const DataOptions& options);

  /// Whether the encoding is to be learnt from this table.
  [[nodiscard]] bool learns() const { return learns_; }
  /// The targets, and the columns that may become inputs.
  [[nodiscard]] const Selection& draft() const { return chosen_; }
  /// The columns that the options call categories.
  [[nodiscard]] const std::vector<std::size_t>& categorical() const { return categorical_; }
  /// If it learns, this takes a verdict on each input of the draft. Throws if the inputs do not fit the model.
  [[nodiscard]] Selection finish(std::map<std::size_t, Verdict> verdicts);

 private:
  using Indices = std::vector<std::size_t>;

  [[nodiscard]] std::size_t wanted() const;
  [[nodiscard]] std::size_t size_of(const Indices& columns) const;
  [[nodiscard]] bool is_series() const;
  [[nodiscard]] bool holds_classes(const Table& table, std::size_t column) const;
  [[nodiscard]] std::size_t target_count() const;
  void choose_targets();
  void leave_out(std::size_t column, const std::string& objection);
  void leave_out_index_and_dates();
  void heed_objections();
  [[nodiscard]] Indices unnamed_inputs();
  void check_inputs() const;
  void adopt_encodings();
  void name_columns();

  Table& table_;
  Table& target_table_;
  const DataOptions& options_;
  ColumnNames names_;
  std::size_t lags_;
  bool learns_;
  bool by_name_ = false;
  Indices kept_;
  Indices categorical_;
  std::vector<std::string> left_out_;  ///< a sentence on each column
  std::map<std::size_t, Verdict> verdicts_;
  Selection chosen_;
};

}  // namespace fascicle::formats
