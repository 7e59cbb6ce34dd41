// stb decodes all but PGM and PPM, where it heeds neither the value of white nor the end of the file.
#include <fmt/format.h>
#include <stb/stb_image.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "formats/data/image.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

constexpr std::size_t most_pixels = std::size_t{1} << 27;
constexpr std::size_t longest_image_file = std::size_t{1} << 30;

struct ImageKind {
  std::string_view signature;
  std::string_view name;
  double most_pixels_in_a_byte;
};

constexpr std::array<ImageKind, 3> image_kinds{
    {{"\x89PNG", "PNG", 8256}, {"\xFF\xD8", "JPEG", 2048}, {"BM", "BMP", 8}}};

void check_pixels(const InputFile& file, Extent grid, double room) {
  const double pixels = double(grid[0]) * double(grid[1]);
  if (pixels < 1 || pixels > most_pixels) {
    file.fail(
        fmt::format("has {} rows of {} pixels, but an image may have 1 to {} pixels", grid[0], grid[1], most_pixels));
  }
  if (pixels > room) file.fail(fmt::format("is cut short: it declares {} rows of {} pixels", grid[0], grid[1]));
}

/// Feeds stb, which by itself takes whatever is missing for zeros.
struct ImageFeed {
  static ImageFeed& of(void* feed) { return *static_cast<ImageFeed*>(feed); }
  static int read(void* feed, char* to, int count) {
    std::string_view& left = of(feed).left;
    of(feed).ran_out |= left.empty() && count > 0;
    const std::size_t got = left.copy(to, std::size_t(count));
    left.remove_prefix(got);
    return int(got);
  }
  static void skip(void* feed, int count) {
    of(feed).left.remove_prefix(std::min(std::size_t(count), of(feed).left.size()));
  }
  static int ended(void* feed) { return of(feed).left.empty() ? 1 : 0; }

  std::string_view left;
  bool ran_out = false;
};

// stb would make room for whatever length a chunk declares, and unpack all that a PNG holds, however few its pixels.
bool png_unpacks_within(const InputFile& file, std::string_view bytes, std::size_t room) {
  constexpr std::size_t signature = 8;
  constexpr std::size_t framing = 12;  // a chunk's length, name and checksum
  std::string packed;
  auto* unpack = stbi_zlib_decode_buffer;
  for (bytes.remove_prefix(signature); bytes.size() < framing || bytes.substr(4, 4) != "IEND";) {
    std::size_t length = 0;
    for (const std::uint8_t byte : bytes.substr(0, 4)) length = length * 256 + byte;
    if (framing + length > bytes.size()) file.fail("is a PNG image that is cut short");
    if (bytes.substr(4, 4) == "IDAT") packed += bytes.substr(8, length);
    if (bytes.substr(4, 4) == "CgBI") unpack = stbi_zlib_decode_noheader_buffer;  // Apple's kind
    bytes.remove_prefix(framing + length);
  }
  return unpack(std::make_unique_for_overwrite<char[]>(room).get(), int(room), packed.data(), int(packed.size())) >= 0;
}

Picture decode_with_stb(const InputFile& file, std::string_view bytes, const ImageKind& kind) {
  const auto refuse = [&] {
    file.fail(fmt::format("is a {} image that is cut short, damaged or of a rare kind ({}); save it again as PNG",
                          kind.name, stbi_failure_reason()));
  };
  int columns = 0;
  int rows = 0;
  int channels = 0;
  const auto* const first = reinterpret_cast<const stbi_uc*>(bytes.data());
  if (stbi_info_from_memory(first, int(bytes.size()), &columns, &rows, &channels) == 0) refuse();
  // A BMP that is stored from the top down has a negative height.
  const Extent grid{std::size_t(std::abs(std::int64_t{rows})), std::size_t(columns)};
  check_pixels(file, grid, double(bytes.size()) * kind.most_pixels_in_a_byte);
  // A row has 16 bits a channel at most, and a filter's byte in each of up to 4 passes. Some writers pad the end.
  const std::size_t room = grid[0] * (grid[1] * 2 * channels + 4) + InputFile::block_size;
  if (kind.name == "PNG" && !png_unpacks_within(file, bytes, room)) refuse();

  ImageFeed feed{bytes};
  const stbi_io_callbacks callbacks{ImageFeed::read, ImageFeed::skip, ImageFeed::ended};
  // Asked for no number of channels, stb misreports those of a PNG that has one transparent colour.
  const int wanted = channels > 2 ? 4 : 2;
  const std::unique_ptr<stbi_us, void (*)(void*)> values(
      stbi_load_16_from_callbacks(&callbacks, &feed, &columns, &rows, &channels, wanted), stbi_image_free);
  if (feed.ran_out) file.fail(fmt::format("is a {} image that is cut short", kind.name));
  if (!values) refuse();
  return {.grid = grid,
          .channels = std::size_t(wanted),
          .values = {values.get(), values.get() + grid[0] * grid[1] * wanted}};
}

std::size_t next_netpbm_number(const InputFile& file, std::string_view& text, std::string_view meaning) {
  while (!text.empty() && (is_blank(text[0]) || text[0] == '#')) {
    text.remove_prefix(text[0] == '#' ? std::min(text.find_first_of("\r\n"), text.size()) : 1);
  }
  if (text.empty()) file.fail(fmt::format("is cut short before {}", meaning));
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n#"));
  text.remove_prefix(word.size());
  if (const auto number = to_count(word)) return *number;
  file.fail(fmt::format("expected {}, a whole number, but found {}", meaning, quote(word)));
}

Picture decode_netpbm(const InputFile& file, std::string_view bytes) {
  const bool plain = bytes[1] <= '3';
  Picture picture{.channels = bytes[1] == '3' || bytes[1] == '6' ? 3U : 1U};
  bytes.remove_prefix(2);
  picture.grid[1] = next_netpbm_number(file, bytes, "its width");
  picture.grid[0] = next_netpbm_number(file, bytes, "its height");
  const std::size_t white = next_netpbm_number(file, bytes, "its value of white");
  if (white < 1 || white > UINT16_MAX) file.fail(fmt::format("its white is {}, but must be 1 to 65535", white));
  picture.white = std::uint16_t(white);
  const std::size_t size = plain || white <= UINT8_MAX ? 1 : 2;
  check_pixels(file, picture.grid, (double(bytes.size()) - 1) / double(size * picture.channels));
  picture.values.resize(picture.grid[0] * picture.grid[1] * picture.channels);
  // One blank follows the header, or two if it was written as text on Windows.
  if (!plain)
    bytes.remove_prefix(bytes.starts_with("\r\n") && bytes.size() == picture.values.size() * size + 2 ? 2 : 1);
  for (std::size_t i = 0; i < picture.values.size(); ++i) {
    std::size_t value = plain ? next_netpbm_number(file, bytes, "a pixel") : std::uint8_t(bytes[i * size]);
    if (size == 2) value = value * 256 + std::uint8_t(bytes[i * size + 1]);
    if (value > white) file.fail(fmt::format("has the value {}, but its white is {}", value, white));
    picture.values[i] = std::uint16_t(value);
  }
  return picture;
}

}  // namespace

Picture read_picture(InputFile& file) {
  const std::vector<char> all = file.read<char>(longest_image_file + 1);
  if (all.size() > longest_image_file) file.fail("is over 1 GiB, the limit for an image");
  const std::string_view bytes(all.data(), all.size());
  for (const ImageKind& kind : image_kinds) {
    if (bytes.starts_with(kind.signature)) return decode_with_stb(file, bytes, kind);
  }
  for (const std::string_view signature : {"P2", "P3", "P5", "P6"}) {
    if (bytes.starts_with(signature)) return decode_netpbm(file, bytes);
  }
  file.fail(fmt::format("is not a PNG, JPEG, BMP, PGM or PPM image: it begins with {}", quote(bytes.substr(0, 12))));
}

bool Picture::is_anywhere_transparent() const {
  for (std::size_t i = channels - 1; has_alpha() && i < values.size(); i += channels) {
    if (values[i] != white) return true;
  }
  return false;
}

void Picture::append_row(std::size_t row, std::size_t wanted, std::vector<float>& to) const {
  const bool keeps_alpha = wanted % 2 == 0;
  for (std::size_t column = 0; column < grid[1]; ++column) {
    const std::uint16_t* const pixel = &values[(row * grid[1] + column) * channels];
    const float alpha = has_alpha() ? float(pixel[channels - 1]) / float(white) : 1;
    const auto add = [&](float value) {
      const float level = value / float(white);
      to.push_back(keeps_alpha ? level : alpha * level + (1 - alpha));
    };
    if (wanted > 2) {
      for (std::size_t c = 0; c < 3; ++c) add(pixel[has_colour() ? c : 0]);
    } else {
      add(has_colour() ? float((299.0 * pixel[0] + 587.0 * pixel[1] + 114.0 * pixel[2]) / 1000)
                       : float(pixel[0]));  // ITU-R BT.601
    }
    if (keeps_alpha) to.push_back(alpha);
  }
}

}  // namespace fascicle::formats
