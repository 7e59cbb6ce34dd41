// Reads tensors that lie in files beside a model.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>

#include "formats/onnx/file/allowance.hpp"

namespace fascicle::formats::onnx {

class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// `place` is a tensor's `external_data`. Throws unless it names `size` bytes of a regular file within the folder.
  [[nodiscard]] List<char> read(std::map<std::string, std::string> place, std::size_t size);

 private:
  [[nodiscard]] std::filesystem::path resolve(const std::string& location) const;

  std::filesystem::path folder_;
  std::map<std::filesystem::path, std::size_t> granted_;
};

}  // namespace fascicle::formats::onnx
