#include "gpu/kernel_cache.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/scope.hpp"

namespace fascicle::gpu {
namespace {

namespace fs = std::filesystem;

fs::path cache_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value == nullptr ? "" : value);
  };
  if (fs::path own = variable("FASCICLE_CACHE"); !own.empty()) return own;
  if (const fs::path shared = variable("XDG_CACHE_HOME"); !shared.empty()) return shared / "fascicle";
  const fs::path home = variable("HOME");
  return home.empty() ? home : home / ".cache" / "fascicle";
}

std::string digest(std::string_view bytes) { return fmt::format("{:016x}", std::hash<std::string_view>()(bytes)); }

/// Writes a temporary file and renames it, so that other processes see the whole entry or none. The temporary name is
/// random, because processes in different containers can have the same process ID.
std::error_code write_entry(const fs::path& file, const std::string& entry) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) return error;
  const fs::path draft = fmt::format("{}.{:08x}", file.string(), std::random_device()());
  std::ofstream stream(draft, std::ios::binary);
  stream << entry;
  stream.close();
  stream ? fs::rename(draft, file, error) : error.assign(errno, std::generic_category());
  std::error_code ignored;
  fs::remove(draft, ignored);
  return error;
}

}  // namespace

// An entry holds a version line, the whole key, the binary's digest and the binary. The key includes the kernel's
// source, so an entry is also the place to read that.
std::string cached_binary(const std::string& key, const std::function<std::string()>& compile) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return compile();
  const std::string head = "fascicle kernel 1\n" + key + '\n';
  const fs::path file = folder / (digest(head) + ".kernel");
  const std::size_t start = head.size() + digest("").size();

  const std::ifstream stream(file, std::ios::binary);
  std::ostringstream stored;
  stored << stream.rdbuf();
  const std::string_view entry = stored.view();
  if (entry.size() > start && entry.starts_with(head + digest(entry.substr(start))))
    return std::string(entry.substr(start));

  std::string binary = compile();
  if (binary.empty()) return binary;
  if (const std::error_code error = write_entry(file, head + digest(binary) + binary)) {
    engine::warn(
        fmt::format("the kernel cache {} cannot be written ({}), so each start compiles again; "
                    "FASCICLE_CACHE may name another folder",
                    folder.string(), error.message()));
  } else if (stream.is_open()) {
    engine::warn(fmt::format("the cached kernel {} was damaged, and has been compiled again", file.string()));
  }
  return binary;
}

void fail_build(const std::string& device, const std::string& log, const std::string& text) {
  const fs::path file = cache_folder() / (digest(text) + ".failed");
  const bool kept = file.has_parent_path() && !write_entry(file, text);
  engine::fail("{} could not build a kernel{}; its compiler says:\n{}", device,
               kept ? ", whose text is in " + file.string() : "", log.c_str());
}

}  // namespace fascicle::gpu
