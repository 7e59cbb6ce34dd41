#include "formats/data/table.hpp"

#include <fmt/format.h>

#include <cmath>

#include "fascicle/error.hpp"
#include "formats/data/csv.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

// FANN's extensions are also given to tables, such as those of the UCI repository.
std::unique_ptr<Table> open_fann_data_or_csv(InputFile file, const DataOptions& options) {
  const std::vector<std::string_view> words = words_of(file.peek_text());
  const bool has_counts = words.size() >= 3 && to_count(words[0]) && to_count(words[1]) && to_count(words[2]);
  return !has_counts && is_delimited(file.peek_text()) ? open_csv(std::move(file), options)
                                                       : open_fann_data(std::move(file));
}

}  // namespace

std::string Table::text(std::size_t column) { return fmt::to_string(values_[column]); }

Cell Table::cell_of(float value, std::size_t column) const {
  if (std::isinf(value)) fail(column, fmt::format("{} is not a finite 32-bit number", value));
  return std::isnan(value) ? Cell{.text = "nan"} : Cell{Cell::Kind::number, value};
}

std::string Table::label(std::size_t column) const {
  return column < names.size() && !names[column].empty() ? quote(names[column]) : fmt::to_string(column + 1);
}

std::string Table::place(std::size_t column) const {
  return fmt::format("{}, {} {}, column {}", file.name(), unit_, line_, label(column));
}

std::string Table::stray_word(std::size_t column) {
  return fmt::format(
      "{}: {} is not a finite 32-bit number; {}mend it (a missing value is NA or empty), or give --ignore to leave its "
      "column out, or --target if it holds classes",
      place(column), quote(text(column)), advice_on_row());
}

void Table::fail(std::size_t column, std::string_view problem) const {
  throw Error(fmt::format("{}: {}", place(column), problem));
}

std::string format_of(const std::filesystem::path& path, const DataOptions& options) {
  if (names_npz_array(path)) return ".npz";
  return options.format.empty() ? extension_of(path) : fmt::format(".{}", lower_case(options.format));
}

std::unique_ptr<Table> open_table(const std::filesystem::path& path, const DataOptions& options) {
  std::string format = format_of(path, options);
  if (format.empty() && path == "-") format = ".csv";
  for (const std::string_view text : {".csv", ".tsv", ".txt", ".tab", ".dat"}) {
    if (format == text) return open_csv(InputFile(path), options);
  }
  if (format == ".fann") return open_fann_data(InputFile(path));
  if (format == ".train" || format == ".test" || format == ".data")
    return open_fann_data_or_csv(InputFile(path), options);
  if (format == ".npy") return open_npy(InputFile(path));
  if (format == ".npz") return open_npz(path);
  if (format == ".fld") return open_fld(path, options);
  if (format == ".samples") return open_samples(path);
  throw Error(fmt::format(
      "{}: data is .csv, .tsv, .npy, .npz, .fld, .samples, .idx, FANN's .train, .test or .data, or an image "
      "(.png, .jpg, .bmp, .pgm, .ppm); for another name, give --format csv, tsv, npy, npz, fld, samples, fann, idx or "
      "image",
      path.string()));
}

Widths read_widths(Words& words, const InputFile& file) {
  const Widths widths{words.next_count("the number of inputs"), words.next_count("the number of outputs")};
  if (widths.inputs == 0 || std::max(widths.inputs, widths.outputs) > most_neurons) {
    file.fail(words.line(),
              fmt::format("declares {} and {}, but a network has 1 to {}", counted(widths.inputs, "input"),
                          counted(widths.outputs, "output"), most_neurons));
  }
  return widths;
}

}  // namespace fascicle::formats
