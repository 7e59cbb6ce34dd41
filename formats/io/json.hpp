#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fascicle::formats {

class JsonDocument;

/// A value in a JsonDocument. Asking it for what it is not throws an error that names its line.
class Json {
 public:
  [[nodiscard]] bool is_bool() const;
  [[nodiscard]] bool is_text() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_object() const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] float number() const;
  [[nodiscard]] std::size_t count() const;
  [[nodiscard]] const std::string& text() const;

  [[nodiscard]] std::vector<Json> items() const;
  /// A list that must have `length` items; `meaning` says why.
  [[nodiscard]] std::vector<Json> items(std::size_t length, std::string_view meaning) const;
  [[nodiscard]] std::vector<std::string> texts() const;

  [[nodiscard]] std::vector<std::pair<std::string, Json>> members() const;
  [[nodiscard]] std::optional<Json> find(std::string_view key) const;
  [[nodiscard]] Json operator[](std::string_view key) const;
  void allow_keys(const std::vector<std::string>& keys) const;

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  friend class JsonDocument;
  struct Tape;
  Json(const Tape& tape, std::size_t index) : tape_(&tape), index_(index) {}
  void expect(bool is_so, std::string_view expected) const;

  const Tape* tape_;
  std::size_t index_;
};

/// Strict JSON: no key twice in an object, and nesting at most 64 deep.
class JsonDocument {
 public:
  /// `source` names the text in errors.
  JsonDocument(std::string_view text, std::string source);
  ~JsonDocument();

  [[nodiscard]] Json root() const { return {*tape_, 0}; }

 private:
  class Builder;
  std::unique_ptr<Json::Tape> tape_;
};

/// `text` as a JSON string.
[[nodiscard]] std::string to_json(const std::string& text);

}  // namespace fascicle::formats
