#include "formats/io/input_file.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

// Real data packs some 3 to 50 times; a file made to exhaust memory packs 1,000 times.
constexpr std::size_t always_unpacked = std::size_t{2} << 20;
constexpr std::size_t greatest_expansion = 250;
constexpr std::size_t longest_word = 1000;

}  // namespace

InputFile::InputFile(const std::filesystem::path& path)
    : name_(path == "-" ? "standard input" : path.string()),
      stream_(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"), gzclose) {
  if (!stream_) fail("cannot be read: " + std::generic_category().message(errno));
}

InputFile::InputFile(std::string name, std::function<std::size_t(std::span<std::byte>)> source)
    : name_(std::move(name)), stream_(nullptr, gzclose), source_(std::move(source)) {}

std::size_t InputFile::fill(std::span<std::byte> bytes) {
  if (!stream_) return source_(bytes);
  const std::size_t got = gzfread(bytes.data(), 1, bytes.size(), stream_.get());
  int status = Z_OK;
  gzerror(stream_.get(), &status);
  if (status == Z_ERRNO) fail("cannot be read: " + std::generic_category().message(errno));
  if (status != Z_OK) fail(status == Z_BUF_ERROR ? "the gzip data is cut short" : "the gzip data is damaged");
  position_ += got;
  if (position_ > always_unpacked) check_expansion(position_, std::size_t(gzoffset(stream_.get())));
  return got;
}

void InputFile::check_expansion(std::size_t unpacked, std::size_t packed) const {
  if (unpacked > always_unpacked && unpacked / greatest_expansion > packed) {
    fail(fmt::format("unpacks to over {} times its size; if that is as meant, unpack it first", greatest_expansion));
  }
}

std::string_view InputFile::peek_text() {
  if (position_ == 0) peeked_ = text_block();
  return peeked_;
}

std::string InputFile::text_block() {
  if (!peeked_.empty()) return std::exchange(peeked_, {});
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const bool first = position_ == 0;
  std::string block(block_size, '\0');
  block.resize(fill(std::as_writable_bytes(std::span(block))));
  if (block.find('\0') != std::string::npos) fail("has zero bytes, so it is binary or UTF-16; save it as UTF-8 text");
  if (first && block.starts_with(byte_order_mark)) block.erase(0, byte_order_mark.size());
  std::size_t kept = 0;
  for (const char c : block) {
    if (!std::exchange(after_carriage_return_, c == '\r') || c != '\n') block[kept++] = c == '\r' ? '\n' : c;
  }
  block.resize(kept);
  return block;
}

std::string InputFile::text() {
  std::string all;
  for (std::string block = text_block(); !block.empty(); block = text_block()) all += block;
  return all;
}

void InputFile::fail(std::string_view problem) const { throw Error(fmt::format("{}: {}", name_, problem)); }

void InputFile::fail(std::size_t line, std::string_view problem) const {
  throw Error(fmt::format("{}, line {}: {}", name_, line, problem));
}

float InputFile::number(std::size_t line, std::string_view word) const {
  if (const auto value = to_number(word)) return *value;
  fail(line, fmt::format("expected a finite 32-bit number, but found {}", quote(word)));
}

std::size_t InputFile::count(std::size_t line, std::string_view word, std::string_view meaning) const {
  if (const auto value = to_count(word)) return *value;
  fail(line, fmt::format("expected {}, a whole number, but found {}", meaning, quote(word)));
}

bool Words::next() {
  word_.clear();
  for (;; ++offset_) {
    if (offset_ == block_.size()) {
      block_ = file_.text_block();
      offset_ = 0;
      if (block_.empty()) return !word_.empty();
    }
    const char c = block_[offset_];
    if (!is_blank(c)) {
      word_ += c;
      word_line_ = line_;
      if (word_.size() > longest_word) file_.fail(line_, fmt::format("{} is too long for a number", quote(word_)));
    } else if (!word_.empty()) {
      return true;
    } else if (c == '\n') {
      ++line_;
    }
  }
}

void Words::expect(std::string_view meaning) {
  if (!next()) file_.fail(line(), fmt::format("the file ends before {}", meaning));
}

std::size_t Words::next_count(std::string_view meaning) {
  expect(meaning);
  return file_.count(line(), word_, meaning);
}

float Words::next_number(std::string_view meaning) {
  expect(meaning);
  return file_.number(line(), word_);
}

std::size_t Words::next_numbers(std::size_t count, std::vector<float>& values) {
  std::size_t first_line = line();
  values.clear();
  while (values.size() < count && next()) {
    if (values.empty()) first_line = line();
    values.push_back(file_.number(line(), word_));
  }
  return first_line;
}

}  // namespace fascicle::formats
