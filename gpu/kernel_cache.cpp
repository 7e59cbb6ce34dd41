#include "gpu/kernel_cache.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "engine/fail.hpp"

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

/// Another process sees the whole entry or none.
void write_entry(const fs::path& file, const std::string& entry) {
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  const fs::path draft = fmt::format("{}.{}", file.string(), gettid());
  std::ofstream stream(draft, std::ios::binary);
  stream << entry;
  stream.close();
  if (stream) fs::rename(draft, file, ignored);
  fs::remove(draft, ignored);
}

}  // namespace

// An entry is a version line, the whole key (so the kernel's text can be read there), the binary's digest and the
// binary.
std::string cached_binary(const std::string& key, const std::function<std::string()>& compile) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return compile();
  const fs::path file = folder / (digest(key) + ".kernel");
  const std::string head = "fascicle kernel 1\n" + key + '\n';
  const std::size_t start = head.size() + digest("").size();

  std::ostringstream stored;
  stored << std::ifstream(file, std::ios::binary).rdbuf();
  const std::string_view entry = stored.view();
  if (entry.size() > start && entry.starts_with(head + digest(entry.substr(start))))
    return std::string(entry.substr(start));

  std::string binary = compile();
  if (!binary.empty()) write_entry(file, head + digest(binary) + binary);
  return binary;
}

void fail_build(const std::string& device, const std::string& log, const std::string& text) {
  const fs::path file = cache_folder() / (digest(text) + ".failed");
  if (file.has_parent_path()) write_entry(file, text);
  std::error_code ignored;
  engine::fail("{} could not build a kernel{}; its compiler says:\n{}", device,
               fs::exists(file, ignored) ? ", whose text is in " + file.string() : "", log.c_str());
}

}  // namespace fascicle::gpu
