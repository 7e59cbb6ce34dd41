// The files that a command writes. What can go wrong with them is found before the work, as far as it can be.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "cli/arguments.hpp"
#include "cli/report.hpp"

namespace fascicle::cli {

/// Refuses a file to write that cannot be written, or that another argument names too, and makes the report's folder.
/// Only the argument `may_replace_model` may name MODEL.
Report prepare_destinations(const Arguments& arguments, const std::string& may_replace_model = {});

/// The argument, if any, by which the command reads or writes this file.
[[nodiscard]] std::optional<std::string> argument_naming(const Arguments& arguments, const std::filesystem::path& file);

/// Warns if the option's file has the extension of a model, a picture or a document, though it `gets` something else.
void warn_of_extension(const Arguments& arguments, const std::string& option, std::string_view gets = "CSV");

/// Refuses a file of so many bytes if its disk, or the limit on a file's size, has no room for them.
void check_room(const std::filesystem::path& file, std::size_t bytes);

/// Calls `save` with the file. If that fails, what was learnt goes to a new `.safetensors` file in the current or the
/// temporary folder, which the error then names.
void save_or_rescue(const std::filesystem::path& file, const std::function<void(const std::filesystem::path&)>& save);

}  // namespace fascicle::cli
