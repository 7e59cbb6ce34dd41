#include "formats/onnx/file/external_data.hpp"

#include <algorithm>
#include <fstream>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats::onnx {

using engine::fail;

std::filesystem::path ExternalData::resolve(const std::string& location) const {
  namespace fs = std::filesystem;
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != std::string::npos) fail("its external data names no file");
  // The name is judged first, so that an error never tells whether a file exists elsewhere.
  bool inside = !relative.is_absolute() && *relative.begin() != "..";
  fs::path file;
  if (inside) {
    std::error_code error;
    const fs::path folder = fs::canonical(folder_.empty() ? "." : folder_, error);
    if (!error) file = fs::canonical(folder / relative, error);
    if (error) fail("its external data {} cannot be read: {}", quote(location), error.message());
    inside = std::ranges::mismatch(folder, file).in1 == folder.end();
  }
  if (!inside) fail("its external data {} lies outside the model's folder", quote(location));
  return file;
}

List<char> ExternalData::read(std::map<std::string, std::string> place, std::size_t size) {
  const std::string name = quote(place["location"]);
  const std::filesystem::path file = resolve(place["location"]);
  std::error_code error;
  const std::size_t stored = std::filesystem::file_size(file, error);
  if (error) fail("its external data {} is not a regular file", name);

  const auto count = [&](const std::string& key, std::size_t fallback) {
    const std::optional<std::size_t> given = place.contains(key) ? to_count(place[key]) : fallback;
    if (!given) fail("the {} of its external data is {}, and not a whole number", key, quote(place[key]));
    return *given;
  };
  const std::size_t offset = count("offset", 0);
  if (const std::size_t length = count("length", size); length != size) {
    fail("its external data has {} bytes, but its shape needs {}", length, size);
  }
  if (offset > stored || size > stored - offset) {
    fail("its external data {} has {} bytes, too few for {} from offset {}", name, stored, size, offset);
  }
  // Only bytes that are read raise the allowance, and no more of them than the file has.
  const std::size_t fresh = std::min(size, stored - std::min(granted_[file], stored));
  granted_[file] += fresh;
  Allowance::grant(fresh);

  List<char> bytes(size);
  std::ifstream stream(file, std::ios::binary);
  if (!stream.seekg(std::streamoff(offset)).read(bytes.data(), std::streamsize(size))) {
    fail("its external data {} cannot be read", name);
  }
  return bytes;
}

}  // namespace fascicle::formats::onnx
