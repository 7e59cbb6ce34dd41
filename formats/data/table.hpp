// The formats of data. Each is read as a table, a row at a time; table.cpp picks one by the extension.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "fascicle/data.hpp"
#include "formats/data/cell.hpp"
#include "formats/io/input_file.hpp"

namespace fascicle::formats {

inline constexpr std::size_t most_neurons = std::size_t{1} << 27;
/// What a model calls the columns that were picked by number from a table with no header: "column 3".
inline constexpr std::string_view numbered_column = "column ";
/// How many rows tell a table's layout, its style of numbers and which columns are dates.
inline constexpr std::size_t rows_judged = 200;

class Table {
 public:
  explicit Table(const std::filesystem::path& path) : file(path) {}
  explicit Table(InputFile opened) : file(std::move(opened)) {}
  virtual ~Table() = default;

  /// Moves to the next row; false at the end.
  virtual bool next() = 0;

  /// A cell of the current row, and its text.
  [[nodiscard]] virtual Cell cell(std::size_t column) { return {Cell::Kind::number, values_[column]}; }
  [[nodiscard]] virtual std::string text(std::size_t column);
  /// A column's first cells that are not missing, if it has text. The table must stand at its first row.
  [[nodiscard]] virtual std::vector<std::string> first_cells(std::size_t /*column*/) const { return {}; }

  /// For messages: `"x"`, or the column's number.
  [[nodiscard]] std::string label(std::size_t column) const;
  /// For messages: `data.csv, line 3, column "x"`.
  [[nodiscard]] std::string place(std::size_t column) const;
  /// If the current row may be no data at all, what to do about that, ending in "; or ".
  [[nodiscard]] virtual std::string advice_on_row() const { return ""; }
  /// The error for a cell of the current row that should be a number.
  [[nodiscard]] std::string stray_word(std::size_t column);
  [[noreturn]] void fail(std::size_t column, std::string_view problem) const;

  InputFile file;
  std::size_t width = 0;
  std::vector<std::string> names;  ///< empty without a header
  bool by_position = false;        ///< the format never finds a column by its name
  bool is_array = false;           ///< a program laid it out, so no column is an index
  bool may_end_in_label = true;    ///< which is passed over where only inputs are read
  /// What the file says of itself. Its widths are 0 unless it tells inputs from targets.
  DataInfo declared;

 protected:
  /// For a table of floats, in which NaN is a missing value and an infinity an error.
  [[nodiscard]] Cell cell_of(float value, std::size_t column) const;

  std::vector<float> values_;
  std::string_view unit_ = "line";
  std::size_t line_ = 0;
};

/// The file's extension, or the format that the options name written like one.
[[nodiscard]] std::string format_of(const std::filesystem::path& path, const DataOptions& options);
[[nodiscard]] std::unique_ptr<Table> open_table(const std::filesystem::path& path, const DataOptions& options);

[[nodiscard]] std::unique_ptr<Table> open_csv(InputFile file, const DataOptions& options);
[[nodiscard]] std::unique_ptr<Table> open_frame(Frame frame);
[[nodiscard]] std::unique_ptr<Table> open_npy(InputFile file);
[[nodiscard]] std::unique_ptr<Table> open_npz(const std::filesystem::path& path);
/// Whether the path is like "data.npz/x".
[[nodiscard]] bool names_npz_array(const std::filesystem::path& path);
[[nodiscard]] std::unique_ptr<Table> open_fann_data(InputFile file);
[[nodiscard]] std::unique_ptr<Table> open_samples(const std::filesystem::path& path);
[[nodiscard]] std::unique_ptr<Table> open_fld(const std::filesystem::path& path, const DataOptions& options);

/// The numbers of inputs and of outputs, as FANN's data and `.samples` declare them.
[[nodiscard]] Widths read_widths(Words& words, const InputFile& file);

}  // namespace fascicle::formats
