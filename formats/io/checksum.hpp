// Reading and writing a binary file while keeping the CRC-32 of all its bytes so far.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "formats/io/input_file.hpp"
#include "formats/io/output_file.hpp"

namespace fascicle::formats {

[[nodiscard]] inline std::uint32_t extend_crc(std::uint32_t crc, std::span<const std::byte> bytes) {
  // Given a null pointer, as an empty span may have, zlib starts again from 0.
  if (bytes.empty()) return crc;
  return std::uint32_t(crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

struct ChecksumReader {
  InputFile& file;
  std::uint32_t crc = 0;

  /// As InputFile::read.
  template <typename Value>
  [[nodiscard]] std::vector<Value> read(std::size_t count) {
    std::vector<Value> values = file.read<Value>(count);
    crc = extend_crc(crc, std::as_bytes(std::span(values)));
    return values;
  }

  /// Reads the bytes for the checksum alone. False if there are not so many left.
  [[nodiscard]] bool skip(std::size_t bytes) {
    for (std::size_t some = 0; bytes > 0; bytes -= some) {
      some = std::min(bytes, InputFile::block_size);
      if (read<char>(some).size() < some) return false;
    }
    return true;
  }
};

struct ChecksumWriter {
  OutputFile& file;
  std::uint32_t crc = 0;

  void write(std::string_view bytes) {
    crc = extend_crc(crc, std::as_bytes(std::span(bytes)));
    file.write(bytes);
  }
};

}  // namespace fascicle::formats
