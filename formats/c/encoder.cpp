// The rules of formats/prepare/encoder.cpp as C. The text needs no header but <math.h>, and no locale.
#include <fmt/format.h>

#include "formats/c/code.hpp"
#include "formats/c/literals.hpp"

namespace fascicle::formats::c {
namespace {

constexpr const char* encoder_declarations =
    R"(// Turns raw cells, {cells} of them, into the inputs of {name}_run. A cell is the text of a number or
// a word, or NULL if it is missing. Returns how many words were of no known category, or -1 if a cell that should be
// a number is none.
int {name}_encode(const char* const* cells, float* inputs);
// Encodes the cells and runs them. Returns the same, and with -1 leaves the state and the outputs as they were.
int {name}_run_row({name}_state* state, const char* const* cells, float* outputs);
)";

constexpr const char* cell_functions = R"(
typedef struct {
  int first_category, categories;
  float median;
  int marks_missing;
} column_encoding;

static const char* cell_skip_blanks(const char* text) {
  while (*text == ' ' || (*text >= '\t' && *text <= '\r')) ++text;
  return text;
}

static int cell_lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

// Whether the cell is this word, but for blanks around it and the case of ASCII letters.
static int cell_is(const char* cell, const char* word) {
  for (cell = cell_skip_blanks(cell); *word; ++cell, ++word) {
    if (cell_lower(*cell) != cell_lower(*word)) return 0;
  }
  return !*cell_skip_blanks(cell);
}

static int cell_is_missing(const char* cell) {
  static const char* const marks[] = {"", "NA", "N/A", "NaN", "null", "?", "#N/A", "<NA>"};
  for (unsigned i = 0; cell && i < sizeof marks / sizeof *marks; ++i) {
    if (cell_is(cell, marks[i])) return 1;
  }
  return !cell;
}

// Whether the cell is a number with a decimal point that a float can hold.
static int cell_number(const char* cell, double* number) {
  double digits = 0, power = 0, exponent = 0;
  int count = 0, after_point = 0;
  cell = cell_skip_blanks(cell);
  const double sign = *cell == '-' ? -1 : 1;
  if (*cell == '-' || *cell == '+') ++cell;
  for (; (*cell >= '0' && *cell <= '9') || (*cell == '.' && !after_point); ++cell) {
    if (*cell == '.') {
      after_point = 1;
    } else {
      digits = 10 * digits + (*cell - '0');
      power -= after_point;
      ++count;
    }
  }
  if (*cell == 'e' || *cell == 'E') {
    const int negative = *++cell == '-';
    if (*cell == '-' || *cell == '+') ++cell;
    if (*cell < '0' || *cell > '9') return 0;
    for (; *cell >= '0' && *cell <= '9'; ++cell) exponent = 10 * exponent + (*cell - '0');
    power += negative ? -exponent : exponent;
  }
  *number = sign * (power < 0 ? digits / pow(10, -power) : digits * pow(10, power));
  return count > 0 && !*cell_skip_blanks(cell) && fabs(*number) < 3.4028235e38;
}

// The index of the cell's category, or -1. A number matches however it is written.
static int cell_category(const char* cell, const char* const* names, int count) {
  double number = 0, named = 0;
  const int is_number = cell_number(cell, &number);
  for (int i = 0; i < count; ++i) {
    if (cell_is(cell, names[i]) || (is_number && cell_number(names[i], &named) && named == number)) return i;
  }
  return -1;
}
)";

constexpr const char* encoder_entry_points = R"(
static const char* const column_categories[] = {categories};
static const column_encoding column_encodings[{NAME}_COLUMNS] = {encodings};

int {name}_encode(const char* const* cells, float* inputs) {{
  int unknown = 0;
  for (int i = 0; i < {cells}; ++i) {{
    const column_encoding column = column_encodings[i % {NAME}_COLUMNS];
    const int missing = cell_is_missing(cells[i]);
    double number = 0;
    if (column.categories > 0) {{
      const char* const* names = column_categories + column.first_category;
      const int found = missing ? -1 : cell_category(cells[i], names, column.categories);
      unknown += !missing && found < 0;
      for (int k = 0; k < column.categories; ++k) *inputs++ = k == found ? 1.0F : 0.0F;
    }} else if (missing) {{
      *inputs++ = column.median;
    }} else if (cell_number(cells[i], &number)) {{
      *inputs++ = (float)number;
    }} else if (cell_is(cells[i], "true") || cell_is(cells[i], "false")) {{
      *inputs++ = cell_is(cells[i], "true") ? 1.0F : 0.0F;
    }} else {{
      return -1;
    }}
    if (column.marks_missing) *inputs++ = missing ? 1.0F : 0.0F;
  }}
  return unknown;
}}

int {name}_run_row({name}_state* state, const char* const* cells, float* outputs) {{
  float inputs[{NAME}_INPUTS];
  const int unknown = {name}_encode(cells, inputs);
  if (unknown >= 0) {name}_run(state, inputs, outputs);
  return unknown;
}}
)";

}  // namespace

EncoderText encoder_text(const Columns& columns, const std::string& name, const std::string& macro) {
  if (columns.encodings.empty()) return {};
  std::vector<std::string> categories;
  std::vector<std::string> encodings;
  for (const Encoding& encoding : columns.encodings) {
    encodings.push_back(fmt::format("{{{}, {}, {}, {:d}}}", categories.size(), encoding.categories.size(),
                                    literal(encoding.median), encoding.marks_missing));
    for (const std::string& category : encoding.categories) categories.push_back(literal(category));
  }
  if (categories.empty()) categories.push_back(literal(""));  // C has no empty arrays
  const std::string cells = columns.lags > 0 ? fmt::format("{0}_LAGS * {0}_COLUMNS", macro) : macro + "_COLUMNS";
  using namespace fmt::literals;
  return {fmt::format(encoder_declarations, "name"_a = name, "cells"_a = cells),
          cell_functions + fmt::format(encoder_entry_points, "name"_a = name, "NAME"_a = macro, "cells"_a = cells,
                                       "categories"_a = braced(categories), "encodings"_a = braced(encodings))};
}

}  // namespace fascicle::formats::c
