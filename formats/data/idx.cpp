// Two zero bytes, a type, the number of dimensions and a 32-bit size for each, then the values; all big-endian.
#include "formats/data/idx.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>

#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

using IdxBytes = std::vector<std::uint8_t>;

constexpr std::uint8_t idx_unsigned_byte = 0x08;
constexpr std::uint8_t idx_float = 0x0D;

template <typename Value>
Value from_big_endian(const std::uint8_t* first) {
  std::array<std::uint8_t, sizeof(Value)> bytes{};
  std::reverse_copy(first, first + sizeof(Value), bytes.begin());
  return std::bit_cast<Value>(bytes);
}

template <typename Value>
void decode_idx(const IdxBytes& bytes, float divisor, float* values) {
  for (std::size_t i = 0; i < bytes.size() / sizeof(Value); ++i) {
    values[i] = float(from_big_endian<Value>(&bytes[i * sizeof(Value)])) / divisor;
  }
}

}  // namespace

struct IdxFile::Type {
  std::uint8_t code;
  std::size_t size;
  void (*decode)(const IdxBytes&, float, float*);
};

IdxFile::IdxFile(const std::filesystem::path& path) : Table(path) {
  static constexpr std::array<Type, 6> types{{{idx_unsigned_byte, 1, decode_idx<std::uint8_t>},
                                              {0x09, 1, decode_idx<std::int8_t>},
                                              {0x0B, 2, decode_idx<std::int16_t>},
                                              {0x0C, 4, decode_idx<std::int32_t>},
                                              {idx_float, 4, decode_idx<float>},
                                              {0x0E, 8, decode_idx<double>}}};
  unit_ = "row";
  const IdxBytes magic = file.read<std::uint8_t>(4);
  if (magic.size() < 4) file.fail("is cut short in its IDX header");
  type_ = std::ranges::find(types, magic[2], &Type::code);
  if (magic[0] != 0 || magic[1] != 0 || type_ == types.end() || magic[3] == 0) {
    file.fail(fmt::format("is not an IDX file: it begins with the bytes {:02x}, and those of MNIST with 00 00 08{}",
                          fmt::join(magic, " "), magic[0] == 0x1f ? "; it is gzipped twice, so unpack it once" : ""));
  }
  const IdxBytes sizes = file.read<std::uint8_t>(std::size_t{4} * magic[3]);
  if (sizes.size() / 4 < magic[3]) file.fail("is cut short in its IDX header");
  for (std::size_t i = 0; i < sizes.size(); i += 4) sizes_.push_back(from_big_endian<std::uint32_t>(&sizes[i]));

  width = 1;
  for (const std::size_t size : row_sizes()) width = std::min(width * size, most_neurons + 1);
  if (width == 0 || width > most_neurons) {
    file.fail(fmt::format("declares {}, but a sample has 1 to {} values", contents(), most_neurons));
  }
  if (rows() == 0) file.fail("has no rows of data");
}

bool IdxFile::holds_labels() const { return sizes_.size() == 1 && type_->code < idx_float; }

std::string IdxFile::contents() const {
  if (sizes_.size() == 1) return counted(rows(), holds_labels() ? "label" : "number");
  return fmt::format("{} of {}", counted(rows(), sizes_.size() == 2 ? "row" : "image"), fmt::join(row_sizes(), "x"));
}

bool IdxFile::next() {
  values_ = read(1);
  return !values_.empty();
}

std::vector<float> IdxFile::read(std::size_t most) {
  const std::size_t count = std::min(most, rows() - line_);
  const std::size_t row_bytes = width * type_->size;

  // The floats get their memory once the bytes are known to be there, and each block goes as soon as it is decoded.
  constexpr std::size_t block_bytes = std::size_t{1} << 22;
  std::vector<IdxBytes> blocks;
  for (std::size_t done = 0; done < count * row_bytes; done += blocks.back().size()) {
    const std::size_t wanted = std::min(count * row_bytes - done, block_bytes);
    const std::size_t got = blocks.emplace_back(file.read<std::uint8_t>(wanted)).size();
    if (got < wanted) {
      file.fail(
          fmt::format("is cut short: it declares {}, but has only {}", contents(), line_ + (done + got) / row_bytes));
    }
  }
  std::vector<float> values;
  values.reserve(count * width);
  for (IdxBytes& block : blocks) {
    const std::size_t first = values.size();
    values.resize(first + block.size() / type_->size);
    type_->decode(std::exchange(block, {}),
                  bytes_are_pixels && type_->code == idx_unsigned_byte && sizes_.size() > 1 ? 255 : 1, &values[first]);
  }
  if (type_->code >= idx_float) {
    const auto bad =
        std::size_t(std::ranges::find_if(values, [](float v) { return !std::isfinite(v); }) - values.begin());
    if (bad < values.size()) {
      line_ += bad / width + 1;
      fail(bad % width, fmt::format("{} is not a finite 32-bit number", values[bad]));
    }
  }
  line_ += count;
  if (line_ == rows() && !file.read<char>(1).empty()) {
    file.fail(fmt::format("has more than the {} that it declares", contents()));
  }
  return values;
}

}  // namespace fascicle::formats
