#include "formats/data/table.hpp"

#include <fmt/format.h>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {

std::string Table::text(std::size_t column) { return fmt::to_string(number(column)); }

std::string Table::place(std::size_t column) const {
  return fmt::format(
      "{}, {} {}, column {}", file.name(), unit_, line_,
      column < names.size() && !names[column].empty() ? quote(names[column]) : fmt::to_string(column + 1));
}

void Table::fail(std::size_t column, std::string_view problem) const {
  throw Error(fmt::format("{}: {}", place(column), problem));
}

std::string format_of(const std::filesystem::path& path, const DataOptions& options) {
  return options.format.empty() ? extension_of(path) : fmt::format(".{}", lower_case(options.format));
}

std::unique_ptr<Table> open_table(const std::filesystem::path& path, const DataOptions& options) {
  std::string format = format_of(path, options);
  if (format.empty() && path == "-") format = ".csv";
  if (format == ".csv" || format == ".tsv" || format == ".txt") return open_csv(path, options);
  if (format == ".fann" || format == ".train" || format == ".test" || format == ".data") return open_fann_data(path);
  if (format == ".npy") return open_npy(path);
  if (format == ".fld") return open_fld(path, options);
  if (format == ".samples") return open_samples(path);
  throw Error(fmt::format(
      "{}: data is .csv, .tsv, .npy, .fld, .samples, .idx, FANN's .train, .test or .data, or an image "
      "(.png, .jpg, .bmp, .pgm, .ppm); for another name, give --format csv, tsv, npy, fld, samples, fann, idx or image",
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
