// NumPy's array file: a magic string, a version, the header's length, the header as a Python dict, then the values.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "fascicle/error.hpp"
#include "formats/data/table.hpp"
#include "formats/data/table_writer.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_npy_header = 1 << 16;

template <typename Value>
Value load_bytes(const char* bytes) {
  Value value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename Value>
float convert(const char* bytes) {
  return float(load_bytes<Value>(bytes));
}

float convert_half(const char* bytes) {
  const auto bits = load_bytes<std::uint16_t>(bytes);
  const int exponent = (bits >> 10) & 31;
  const float size =
      exponent == 31 ? NAN : std::ldexp(float((bits & 1023) + (exponent > 0 ? 1024 : 0)), std::max(exponent, 1) - 25);
  return bits >> 15 != 0 ? -size : size;
}

struct Type {
  std::string_view code;
  float (*convert)(const char*);

  [[nodiscard]] std::size_t size() const { return std::size_t(code[1] - '0'); }
};

constexpr std::array<Type, 12> types{{{"f2", convert_half},
                                      {"f4", convert<float>},
                                      {"f8", convert<double>},
                                      {"b1", convert<std::uint8_t>},
                                      {"i1", convert<std::int8_t>},
                                      {"i2", convert<std::int16_t>},
                                      {"i4", convert<std::int32_t>},
                                      {"i8", convert<std::int64_t>},
                                      {"u1", convert<std::uint8_t>},
                                      {"u2", convert<std::uint16_t>},
                                      {"u4", convert<std::uint32_t>},
                                      {"u8", convert<std::uint64_t>}}};

class Npy final : public Table {
 public:
  explicit Npy(InputFile opened) : Table(std::move(opened)) {
    is_array = true;
    unit_ = "row";
    declared.table = true;
    read_header();
    const std::string_view type = value_of("descr", '\'', '\'');
    type_ = std::ranges::find(types, type.substr(std::min<std::size_t>(type.size(), 1)), &Type::code);
    if (type_ == types.end())
      file.fail(fmt::format("has the type {}; save an array of floats or integers", quote(type)));
    big_endian_ = type[0] == '>';
    by_columns_ = header_.find("'fortran_order':true") != std::string::npos;
    read_shape();
  }

  bool next() override {
    if (line_ == rows_) {
      if (!file.read<char>(1).empty())
        file.fail(fmt::format("has more than the {} that it declares", counted(rows_, "row")));
      return false;
    }
    // An array stored by columns has to be read whole.
    if (!by_columns_ || line_ == 0) bytes_ = read_values(by_columns_ ? rows_ * width : width);
    values_.resize(width);
    for (std::size_t column = 0; column < width; ++column) {
      char* const value = &bytes_[(by_columns_ ? reversed(column) * rows_ + line_ : column) * type_->size()];
      if (big_endian_) std::reverse(value, value + type_->size());
      values_[column] = type_->convert(value);
    }
    ++line_;
    return true;
  }

  Cell cell(std::size_t column) override { return cell_of(values_[column], column); }

 private:
  // A row's values are numbered with the last axis fastest, and Fortran's order has the first fastest.
  [[nodiscard]] std::size_t reversed(std::size_t column) const {
    std::size_t place = 0;
    for (auto size = row_shape_.rbegin(); size != row_shape_.rend(); column /= *size++)
      place = place * *size + column % *size;
    return place;
  }

  void read_header() {
    const std::vector<char> start = file.read<char>(magic.size() + 2);
    if (start.size() < magic.size() + 2 || !std::ranges::equal(magic, std::span(start).first(magic.size()))) {
      file.fail("is not a .npy file, as numpy.save writes them");
    }
    const int version = static_cast<unsigned char>(start[magic.size()]);
    if (version < 1 || version > 3) file.fail(fmt::format("is .npy version {}, but only 1 to 3 are known", version));
    std::vector<char> field = file.read<char>(version == 1 ? 2 : 4);
    field.resize(4);
    const auto length = load_bytes<std::uint32_t>(field.data());
    const std::vector<char> header = file.read<char>(std::min<std::size_t>(length, longest_npy_header));
    if (header.size() != length) file.fail("its header is cut short or too long");
    header_ = squeezed({header.data(), header.size()});
    std::ranges::replace(header_, '"', '\'');
  }

  [[nodiscard]] std::string_view value_of(std::string_view key, char open, char close) const {
    const std::string lead = fmt::format("'{}':{}", key, open);
    const std::size_t start = header_.find(lead);
    const std::size_t end = start == std::string::npos ? start : header_.find(close, start + lead.size());
    if (end == std::string::npos) file.fail(fmt::format("is not a plain array: its header is {}", quote(header_)));
    return std::string_view(header_).substr(start + lead.size(), end - start - lead.size());
  }

  void read_shape() {
    const std::string_view shape = value_of("shape", '(', ')');
    const std::vector<std::string_view> sizes = split_at(shape.substr(0, shape.find_last_not_of(',') + 1), ',');
    const std::optional<std::size_t> rows = to_count(sizes[0]);
    double values = 1;  // a double cannot overflow into a small number
    for (const std::string_view size : std::span(sizes).subspan(1)) {
      values *= double(row_shape_.emplace_back(to_count(size).value_or(0)));
    }
    if (!rows || !(values > 0 && double(std::max<std::size_t>(*rows, 1)) * values <= 0x1p53)) {
      file.fail(fmt::format("has the shape {}, but data is (rows,), (rows, columns) or (images, ...)", quote(shape)));
    }
    rows_ = *rows;
    width = std::size_t(values);
    if (row_shape_.size() > 1) declared.widths.inputs = width;  // no pixel of an image is a target
  }

  std::vector<char> read_values(std::size_t count) {
    std::vector<char> bytes = file.read<char>(count * type_->size());
    if (bytes.size() != count * type_->size()) {
      file.fail(fmt::format("is cut short: it declares {} of {}", counted(rows_, "row"), counted(width, "value")));
    }
    return bytes;
  }

  std::string header_;
  const Type* type_ = nullptr;
  bool big_endian_ = false;
  bool by_columns_ = false;
  std::size_t rows_ = 0;
  std::vector<std::size_t> row_shape_;
  std::vector<char> bytes_;
};

// The header holds the number of rows, so they wait in a temporary file until the last has come.
class NpyWriter final : public TableWriter::Format {
 public:
  NpyWriter(OutputFile& file, std::size_t width) : file_(file), width_(width) { check(rows_ != nullptr); }

  void write(std::span<const float> rows) override {
    check(std::fwrite(rows.data(), sizeof(float), rows.size(), rows_.get()) == rows.size());
    count_ += rows.size() / width_;
  }

  void finish() override {
    constexpr std::size_t length = 118;  // with the 10 bytes before it, a multiple of 64
    const std::string header =
        fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", count_, width_);
    file_.write(fmt::format("{}\x01{}{}{}{:<{}}\n", magic, '\0', char(length), '\0', header, length - 1));
    check(std::fseek(rows_.get(), 0, SEEK_SET) == 0);
    std::string block(InputFile::block_size, '\0');
    while (std::feof(rows_.get()) == 0) {
      const std::size_t got = std::fread(block.data(), 1, block.size(), rows_.get());
      check(std::ferror(rows_.get()) == 0);
      file_.write({block.data(), got});
    }
  }

 private:
  void check(bool done) const {
    if (done) return;
    throw Error(fmt::format("{}: its temporary file failed: {}", file_.path().string(),
                            std::generic_category().message(errno)));
  }

  OutputFile& file_;
  std::size_t width_;
  std::size_t count_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> rows_{std::tmpfile(), std::fclose};
};

}  // namespace

std::unique_ptr<Table> open_npy(InputFile file) { return std::make_unique<Npy>(std::move(file)); }

std::unique_ptr<TableWriter::Format> npy_writer(OutputFile& file, std::size_t width) {
  return std::make_unique<NpyWriter>(file, width);
}

}  // namespace fascicle::formats
