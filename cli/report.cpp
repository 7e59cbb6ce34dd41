#include "cli/report.hpp"

#include <fmt/format.h>

#include "cli/destinations.hpp"
#include "cli/mpi/ranks.hpp"
#include "cli/output.hpp"

namespace fascicle::cli {

Report::Report(const Arguments& arguments, const std::string& subfolder) : arguments_(arguments) {
  if (!arguments.has("--report") || !ranks().leads()) return;
  folder_ = arguments.text("--report");
  if (!subfolder.empty()) folder_ /= subfolder;
  std::error_code error;
  create_directories(folder_, error);
  if (error) throw Error(fmt::format("{}: cannot be made a folder: {}", folder_.string(), error.message()));
  const OutputFile trial(folder_ / "*.csv", OutputFile::Use::trial);
}

std::filesystem::path Report::operator/(const std::string& name) const {
  std::filesystem::path file = folder_ / name;
  const std::optional<std::string> argument = argument_naming(arguments_, file);
  if (!argument) return file;
  warn(fmt::format("{} is {}, so the report has report-{} in its place", file.string(), *argument, name));
  return *this / ("report-" + name);
}

void Report::write(const std::string& name, const Chart& chart) const {
  std::vector<TableWriter::Column> columns{{chart.x_name}};
  for (const Chart::Curve& curve : chart.curves) columns.push_back({curve.name});
  TableWriter table(*this / (name + ".csv"), columns);
  for (std::size_t i = 0; i < chart.x.size(); ++i) {
    std::vector<float> row{chart.x[i]};
    for (const Chart::Curve& curve : chart.curves) row.push_back(curve.y[i]);
    table.write(row);
  }
  table.commit();
  write_text(*this / (name + ".svg"), chart.svg());
}

}  // namespace fascicle::cli
