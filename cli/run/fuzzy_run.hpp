// What the commands add for a fuzzy system, and for fuzzylite's data files.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/report.hpp"
#include "cli/setup.hpp"
#include "fascicle/fuzzy.hpp"

namespace fascicle::cli {

/// `--resolution` and `--matlab`.
[[nodiscard]] FuzzyOptions fuzzy_options(const Arguments& arguments);

/// Draws the membership functions and the control surfaces of MODEL, a `.fis` file.
void write_fuzzy_report(const Arguments& arguments, const Report& report);

/// The inputs, with which each row of a `.fld` file begins. For any other `-o` there are none.
class LeadingInputs {
 public:
  LeadingInputs(const Arguments& arguments, const Setup& setup);

  [[nodiscard]] const std::vector<TableWriter::Column>& columns() const { return columns_; }
  /// The rows to come, which must outlast them.
  void hold(const Data& data) { rest_ = data.inputs; }
  void append_next(std::vector<float>& row);

 private:
  std::vector<TableWriter::Column> columns_;
  std::span<const float> rest_;
};

}  // namespace fascicle::cli
