// Results go to standard output, and all else to standard error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "fascicle/fascicle.hpp"
#include "formats/data/table_writer.hpp"
#include "formats/io/text.hpp"

namespace fascicle::cli {

using formats::counted;
using formats::OutputFile;
using formats::TableWriter;

/// Keeps its keys in order, prints a float32 with no more digits than it needs, and NaN as null.
using Json =
    nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, std::int64_t, std::uint64_t, float>;

void print(const Json& object);
/// Prints the object with the keys of what ran. A command whose own `precision` is a classifier's names another key.
void print(Json object, const Path& path, const char* precision_key = "precision");

/// Throws a system_error if standard output has not taken all.
void flush_results();

/// `--quiet` silences a note, but not a warning. Only rank 0 gives either, and goes on if nobody listens.
void note(const Arguments& arguments, std::string_view text);
void warn(std::string_view text);

/// "ran on cpu: groups, lanes across samples, AVX2".
[[nodiscard]] std::string describe(const Path& path);
/// Prints rows as columns that line up.
void print_table(const std::vector<std::vector<std::string>>& rows);

void write_text(const std::filesystem::path& path, std::string_view text);
/// Warns of what the format leaves out.
void save(const std::filesystem::path& path, const Model& model);
/// Such as ".png": in any letter case, and gzipped or not.
[[nodiscard]] bool has_extension(const std::filesystem::path& path, const char* extension);
[[nodiscard]] bool is_safetensors(const std::filesystem::path& path);

/// What the Error says that `work` throws; empty if it throws none.
[[nodiscard]] std::string problem_of(const std::function<void()>& work);

}  // namespace fascicle::cli
