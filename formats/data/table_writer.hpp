#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/io/output_file.hpp"

namespace fascicle::formats {

/// Writes rows of numbers as `.npy`, as `.fld`, as TSV, or under any other name as CSV; whole at `commit`, or not at
/// all.
class TableWriter {
 public:
  struct Column {
    std::string name;
    std::vector<std::string> labels{};  ///< if any, the column's numbers are indices, and text formats show these
  };
  class Format;

  TableWriter(const std::filesystem::path& path, std::vector<Column> columns);
  ~TableWriter();

  /// One or more whole rows.
  void write(std::span<const float> rows);
  void commit();

 private:
  OutputFile file_;
  std::unique_ptr<Format> format_;
};

class TableWriter::Format {
 public:
  virtual ~Format() = default;
  virtual void write(std::span<const float> rows) = 0;
  virtual void finish() {}
};

[[nodiscard]] std::unique_ptr<TableWriter::Format> csv_writer(OutputFile& file,
                                                              std::vector<TableWriter::Column> columns, char separator);
[[nodiscard]] std::unique_ptr<TableWriter::Format> fld_writer(OutputFile& file,
                                                              std::vector<TableWriter::Column> columns);
[[nodiscard]] std::unique_ptr<TableWriter::Format> npy_writer(OutputFile& file, std::size_t width);

}  // namespace fascicle::formats
