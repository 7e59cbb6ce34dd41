#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

namespace fascicle::formats {

/// A file that appears whole at `commit`, or not at all. A name ending in `.gz` is gzipped; "-" is standard output.
/// A link is followed. A pipe, a device and a name such as /dev/stdout are written as the bytes come.
class OutputFile {
 public:
  /// A trial fails where writing would, and is never committed. It sends nothing to a pipe or a device.
  enum class Use : std::uint8_t { real, trial };

  explicit OutputFile(std::filesystem::path path, Use use = Use::real);
  ~OutputFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  void write(std::string_view bytes);
  void commit();

 private:
  struct Draft;
  std::filesystem::path path_;
  std::unique_ptr<Draft> draft_;
};

}  // namespace fascicle::formats
