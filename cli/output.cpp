#include "cli/output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>

#include "cli/mpi/ranks.hpp"

namespace fascicle::cli {

void print(const Json& object) { fmt::print("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace)); }

void print(Json object, const Path& path, const char* precision_key) {
  object.update({{"device", path.device},
                 {"schedule", path.schedule},
                 {"lanes", path.lanes},
                 {"detail", path.detail},
                 {precision_key, path.precision}});
  print(object);
}

void flush_results() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw std::system_error(errno, std::generic_category());
}

void note(const Arguments& arguments, std::string_view text) {
  flush_results();  // which come first, where both streams go to one file
  if (ranks().leads() && !arguments.flag("--quiet")) std::fputs(fmt::format("{}\n", text).c_str(), stderr);
}

void warn(std::string_view text) {
  if (ranks().leads()) std::fputs(fmt::format("warning: {}\n", text).c_str(), stderr);
}

std::string describe(const Path& path) {
  return fmt::format(
      "ran on {}: {}{}{}{}", path.device, path.schedule, path.lanes.empty() ? "" : ", lanes across " + path.lanes,
      path.detail.empty() ? "" : ", " + path.detail, path.precision == "float32" ? "" : ", in " + path.precision);
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
  }
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  OutputFile file(path);
  file.write(text);
  file.commit();
}

void save(const std::filesystem::path& path, const Model& model) {
  for (const std::string& remark : write_model(path, model)) warn(remark);
}

bool has_extension(const std::filesystem::path& path, const char* extension) {
  return formats::extension_of(path) == extension;
}

bool is_safetensors(const std::filesystem::path& path) { return has_extension(path, ".safetensors"); }

std::string problem_of(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace fascicle::cli
