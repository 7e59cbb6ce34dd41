#include "cli/output.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/ranks.hpp"

namespace fascicle::cli {

void print(const Json& object) { fmt::print("{}\n", object.dump(-1, ' ', false, Json::error_handler_t::replace)); }

void print(Json object, const Path& path) {
  object.update({{"device", path.device}, {"schedule", path.schedule}, {"lanes", path.lanes}, {"detail", path.detail}});
  print(object);
}

void note(const Arguments& arguments, std::string_view text) {
  if (ranks().leads() && !arguments.flag("--quiet")) fmt::print(stderr, "{}\n", text);
}

void warn(std::string_view text) {
  if (ranks().leads()) fmt::print(stderr, "warning: {}\n", text);
}

std::string describe(const Path& path) {
  return fmt::format("ran on {}: {}{}{}", path.device, path.schedule,
                     path.lanes.empty() ? "" : ", lanes across " + path.lanes,
                     path.detail.empty() ? "" : ", " + path.detail);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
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
  if (strcasecmp(path.extension().c_str(), ".gz") == 0) return has_extension(path.stem(), extension);
  return strcasecmp(path.extension().c_str(), extension) == 0;
}

bool is_safetensors(const std::filesystem::path& path) { return has_extension(path, ".safetensors"); }

std::filesystem::path report_folder(const Arguments& arguments) {
  std::filesystem::path folder = arguments.text("--report");
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw Error(fmt::format("{}: cannot be made a folder: {}", folder.string(), error.message()));
  return folder;
}

}  // namespace fascicle::cli
