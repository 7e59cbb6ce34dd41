// Results go to standard output, and all else to standard error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// Keeps its keys in order, prints a float32 with no more digits than it needs, and NaN as null.
using Json =
    nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, std::int64_t, std::uint64_t, float>;

void print(const Json& object);
/// Prints the object with the keys of what ran.
void print(Json object, const Path& path);

/// `--quiet` silences a note, but not a warning. Only rank 0 gives either.
void note(const Arguments& arguments, std::string_view text);
void warn(std::string_view text);

/// "ran on cpu: groups, lanes across samples, AVX2".
[[nodiscard]] std::string describe(const Path& path);
/// "1 row", "2 rows".
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);
/// Prints rows as columns that line up.
void print_table(const std::vector<std::vector<std::string>>& rows);

void write_text(const std::filesystem::path& path, std::string_view text);
/// Warns of what the format leaves out.
void save(const std::filesystem::path& path, const Model& model);
/// Such as ".png": in any letter case, and gzipped or not.
[[nodiscard]] bool has_extension(const std::filesystem::path& path, const char* extension);
[[nodiscard]] bool is_safetensors(const std::filesystem::path& path);
/// The folder of `--report`, made if it is not there.
[[nodiscard]] std::filesystem::path report_folder(const Arguments& arguments);

}  // namespace fascicle::cli
