#pragma once

#include <filesystem>
#include <string>

#include "cli/arguments.hpp"
#include "cli/pictures/chart.hpp"

namespace fascicle::cli {

/// The folder of `--report`, which only rank 0 writes to.
class Report {
 public:
  /// Makes the folder, and tries whether it takes a file. The arguments must outlast the report.
  explicit Report(const Arguments& arguments, const std::string& subfolder = {});

  /// Whether this process is to write one.
  explicit operator bool() const { return !folder_.empty(); }

  /// Where the file of this name goes. If the command line names that file too, the report's gets another name.
  [[nodiscard]] std::filesystem::path operator/(const std::string& name) const;
  /// NAME.svg, and its numbers as NAME.csv. The curves must all have the chart's `x`.
  void write(const std::string& name, const Chart& chart) const;

 private:
  const Arguments& arguments_;
  std::filesystem::path folder_;
};

}  // namespace fascicle::cli
