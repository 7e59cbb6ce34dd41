#include "formats/data/table_writer.hpp"

#include <utility>

#include "formats/io/text.hpp"

namespace fascicle::formats {

TableWriter::TableWriter(const std::filesystem::path& path, std::vector<Column> columns) : file_(path) {
  const std::string extension = extension_of(path);
  if (extension == ".npy") {
    format_ = npy_writer(file_, columns.size());
  } else if (extension == ".fld") {
    format_ = fld_writer(file_, std::move(columns));
  } else {
    format_ = csv_writer(file_, std::move(columns), extension == ".tsv" ? '\t' : ',');
  }
}

TableWriter::~TableWriter() = default;

void TableWriter::write(std::span<const float> rows) { format_->write(rows); }

void TableWriter::commit() {
  format_->finish();
  file_.commit();
}

}  // namespace fascicle::formats
