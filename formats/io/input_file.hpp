#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct gzFile_s;

namespace fascicle::formats {

/// A file, plain or gzipped, or standard input for "-". It is read once, from start to end.
class InputFile {
 public:
  static constexpr std::size_t block_size = std::size_t{1} << 16;

  explicit InputFile(const std::filesystem::path& path);
  /// Bytes from elsewhere, such as an archive. `source` fills what it is given, less only at the end, and says how
  /// much.
  InputFile(std::string name, std::function<std::size_t(std::span<std::byte>)> source);

  /// Up to `count` values, fewer at the end. Memory grows with what is really there, so `count` need not be trusted.
  template <typename Value>
  [[nodiscard]] std::vector<Value> read(std::size_t count) {
    std::vector<Value> values;
    for (bool more = true; more && values.size() < count;) {
      const std::size_t have = values.size();
      values.resize(have + std::min(count - have, block_size));
      const std::size_t got = fill(std::as_writable_bytes(std::span(values).subspan(have))) / sizeof(Value);
      more = have + got == values.size();
      values.resize(have + got);
    }
    return values;
  }

  /// The next block of a text file, without its byte order mark and with LF for every line end; empty at the end.
  [[nodiscard]] std::string text_block();
  /// The first such block, which `text_block` then gives again.
  [[nodiscard]] std::string_view peek_text();
  [[nodiscard]] std::string text();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[noreturn]] void fail(std::string_view problem) const;
  [[noreturn]] void fail(std::size_t line, std::string_view problem) const;
  /// Refuses data that is packed far more tightly than real data is.
  void check_expansion(std::size_t unpacked, std::size_t packed) const;

  /// A word of the given line as a finite float32 or as a whole number, or else an error.
  [[nodiscard]] float number(std::size_t line, std::string_view word) const;
  [[nodiscard]] std::size_t count(std::size_t line, std::string_view word, std::string_view meaning) const;

 private:
  std::size_t fill(std::span<std::byte> bytes);

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
  std::function<std::size_t(std::span<std::byte>)> source_;
  std::string peeked_;
  std::size_t position_ = 0;
  bool after_carriage_return_ = false;
};

/// The words of a text file in which any white space separates.
class Words {
 public:
  explicit Words(InputFile& file) : file_(file) {}

  /// Moves to the next word; false at the end.
  bool next();
  [[nodiscard]] const std::string& word() const { return word_; }
  [[nodiscard]] std::size_t line() const { return word_line_; }

  /// Moves to the next word, which must be there. `meaning` says what it is, for the error.
  [[nodiscard]] std::size_t next_count(std::string_view meaning);
  [[nodiscard]] float next_number(std::string_view meaning);
  /// Replaces `values` with the next `count` numbers, or with those that are left. Returns the line of the first.
  std::size_t next_numbers(std::size_t count, std::vector<float>& values);

 private:
  void expect(std::string_view meaning);

  InputFile& file_;
  std::string block_;
  std::size_t offset_ = 0;
  std::string word_;
  std::size_t line_ = 1;
  std::size_t word_line_ = 1;
};

}  // namespace fascicle::formats
