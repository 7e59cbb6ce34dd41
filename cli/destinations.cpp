#include "cli/destinations.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <random>

#include "cli/mpi/ranks.hpp"
#include "cli/output.hpp"

namespace fascicle::cli {
namespace {

namespace fs = std::filesystem;

const std::vector<std::string> arguments_read{"MODEL",    "DATA",    "INPUTS",        "LOG",         "--faults",
                                              "--params", "--model", "--target-file", "ENVIRONMENT", "--starts"};
const std::vector<std::string> arguments_written{"-o",    "FILE",          "--checkpoint",
                                                 "--dot", "--predictions", "--write-features"};

// "-" may lead to a file too, through the shell's < or >.
fs::path file_of(const Arguments& arguments, const std::string& name) {
  if (arguments.text(name) != "-") return arguments.text(name);
  return std::ranges::count(arguments_read, name) > 0 ? "/dev/stdin" : "/dev/stdout";
}

// A pipe or a device, such as /dev/null or a terminal, may serve twice.
bool are_one_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;  // opening the file will tell
  const auto resolved = [&](const fs::path& path) { return weakly_canonical(absolute(path, ignored), ignored); };
  return !a.empty() && !b.empty() && !is_other(status(a, ignored)) && !resolved(a).empty() &&
         resolved(a) == resolved(b);
}

void refuse_overwriting(const Arguments& arguments, const std::string& written, bool may_replace_model) {
  Arguments others = arguments;
  others.given[written] = "";
  if (may_replace_model) others.given.erase("MODEL");
  const std::optional<std::string> other = argument_naming(others, file_of(arguments, written));
  if (!other) return;
  throw UsageError(fmt::format("{} would overwrite {}, {}; give it another name", written, *other,
                               file_of(arguments, *other).string()));
}

}  // namespace

std::optional<std::string> argument_naming(const Arguments& arguments, const fs::path& file) {
  for (const auto* names : {&arguments_read, &arguments_written}) {
    for (const std::string& name : *names) {
      if (are_one_file(file, file_of(arguments, name))) return name;
    }
  }
  return std::nullopt;
}

Report prepare_destinations(const Arguments& arguments, const std::string& may_replace_model) {
  for (const std::string& name : arguments_written) {
    refuse_overwriting(arguments, name, name == may_replace_model);
    // Where standard output is the default, as for run, the JSON object takes the file's place.
    if (arguments.flag("--json") && file_of(arguments, name) == "/dev/stdout" &&
        arguments.text(name) != arguments.fallbacks.at(name)) {
      throw UsageError(fmt::format("{} and --json cannot share standard output; give {} a file", name, name));
    }
  }
  Report report(arguments);  // first, since the other files may lie in it
  for (const std::string& name : arguments_written) {
    if (arguments.has(name) && ranks().leads()) const OutputFile trial(arguments.text(name), OutputFile::Use::trial);
  }
  return report;
}

void warn_of_extension(const Arguments& arguments, const std::string& option, std::string_view gets) {
  for (const char* other : {".json", ".safetensors", ".onnx", ".net", ".ann", ".png", ".svg", ".pdf", ".xlsx"}) {
    if (has_extension(arguments.text(option), other))
      warn(fmt::format("{} gets {}, whatever its extension", arguments.text(option), gets));
  }
}

void check_room(const fs::path& file, std::size_t bytes) {
  if (is_other(status(file)) || file.extension() == ".gz") return;
  const fs::space_info disk = space(weakly_canonical(absolute(file)).parent_path());
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const bool limited = bytes > limit.rlim_cur;
  // Some network file systems give 0 for all their sizes.
  if (!limited && (bytes <= disk.free || disk.capacity == 0)) return;
  throw Error(fmt::format("{}: cannot be written: it needs at least {} bytes, and {} {}", file.string(), bytes,
                          limited ? "ulimit -f allows" : "its disk has room for",
                          limited ? limit.rlim_cur : disk.free));
}

void save_or_rescue(const fs::path& file, const std::function<void(const fs::path&)>& save) {
  const std::string problem = problem_of([&] { save(file); });
  if (problem.empty()) return;
  const std::string name = fmt::format("fascicle-rescued-{:08x}.safetensors", std::random_device()());
  std::error_code ignored;
  for (const fs::path& other : {fs::path(name), fs::temp_directory_path(ignored) / name}) {
    if (problem_of([&] { save(other); }).empty())
      throw Error(fmt::format("{}; the trained model is in {} instead", problem, other.string()));
  }
  throw Error(problem + "; nor could the current or the temporary folder take the trained model");
}

}  // namespace fascicle::cli
