// The formats of data. Each is read as a table, a row at a time; table.cpp picks one by the extension.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "fascicle/data.hpp"
#include "formats/io/input_file.hpp"

namespace fascicle::formats {

inline constexpr std::size_t most_neurons = std::size_t{1} << 27;
/// What a model calls the columns that were picked by number from a table with no header: "column 3".
inline constexpr std::string_view numbered_column = "column ";

class Table {
 public:
  explicit Table(const std::filesystem::path& path) : file(path) {}
  virtual ~Table() = default;

  /// Moves to the next row; false at the end.
  virtual bool next() = 0;

  /// A cell of the current row: whether it holds something other than a number, its number, and its text.
  [[nodiscard]] virtual bool is_text(std::size_t /*column*/) const { return false; }
  [[nodiscard]] virtual float number(std::size_t column) { return values_[column]; }
  [[nodiscard]] virtual std::string text(std::size_t column);

  /// For errors: `data.csv, line 3, column "x"`.
  [[nodiscard]] std::string place(std::size_t column) const;
  [[noreturn]] void fail(std::size_t column, std::string_view problem) const;

  InputFile file;
  std::size_t width = 0;
  std::vector<std::string> names;  ///< empty without a header
  bool by_position = false;        ///< the format never finds a column by its name
  /// What the file says of itself. Its widths are 0 unless it tells inputs from targets.
  DataInfo declared;

 protected:
  std::vector<float> values_;
  std::string_view unit_ = "line";
  std::size_t line_ = 0;
};

/// The file's extension, or the format that the options name written like one.
[[nodiscard]] std::string format_of(const std::filesystem::path& path, const DataOptions& options);
[[nodiscard]] std::unique_ptr<Table> open_table(const std::filesystem::path& path, const DataOptions& options);

[[nodiscard]] std::unique_ptr<Table> open_csv(const std::filesystem::path& path, const DataOptions& options);
[[nodiscard]] std::unique_ptr<Table> open_npy(const std::filesystem::path& path);
[[nodiscard]] std::unique_ptr<Table> open_fann_data(const std::filesystem::path& path);
[[nodiscard]] std::unique_ptr<Table> open_samples(const std::filesystem::path& path);
[[nodiscard]] std::unique_ptr<Table> open_fld(const std::filesystem::path& path, const DataOptions& options);

/// The numbers of inputs and of outputs, as FANN's data and `.samples` declare them.
[[nodiscard]] Widths read_widths(Words& words, const InputFile& file);

}  // namespace fascicle::formats
