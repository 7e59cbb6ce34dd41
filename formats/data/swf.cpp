// The Standard Workload Format of the Parallel Workloads Archive.
#include "formats/data/swf.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>

#include "formats/io/input_file.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

constexpr std::size_t swf_fields = 18;

// A float32 cannot count the seconds of a year, so these are read as doubles.
double swf_field(const InputFile& file, std::size_t line, std::string_view word) {
  const std::optional<double> value = to_double(word);
  return value && std::isfinite(float(*value)) ? *value : file.number(line, word);
}

JobRecord swf_record(const InputFile& file, std::size_t line, std::string_view text) {
  std::array<double, swf_fields> fields{};
  std::size_t found = 0;
  for (std::string_view rest = text; !rest.empty(); ++found) {
    const std::string_view word(rest.begin(), std::ranges::find_if(rest, is_blank));
    if (found < fields.size()) fields[found] = swf_field(file, line, word);
    rest = trimmed(rest.substr(word.size()));
  }
  if (found != fields.size()) {
    file.fail(line, fmt::format("a job has {} numbers, with -1 for an unknown one, but this line has {}: {}",
                                fields.size(), found, quote(text)));
  }
  return std::bit_cast<JobRecord>(fields);
}

}  // namespace

std::vector<JobRecord> read_workload(const std::filesystem::path& file) {
  InputFile log(file);
  const std::string text = log.text();
  std::vector<JobRecord> records;
  for (const auto [number, line] : lines_of(text)) {
    const std::string_view fields = trimmed(line.substr(0, line.find(';')));
    if (!fields.empty()) records.push_back(swf_record(log, number, fields));
  }
  return records;
}

}  // namespace fascicle::formats
