#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace fascicle::formats {

/// A file that appears whole at `commit`, or not at all. A name ending in `.gz` is gzipped; "-" is standard output.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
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
