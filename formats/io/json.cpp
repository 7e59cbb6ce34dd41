// nlohmann's parser feeds a flat tape of values, because its own tree forgets which line a value came from.
#include "formats/io/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats {
namespace {

constexpr std::size_t deepest_nesting = 64;

}  // namespace

enum class JsonKind : std::uint8_t { null, boolean, number, text, list, object };

// Values in the order of the text. An object's children are its keys and values in turn.
struct Json::Tape {
  struct Node {
    JsonKind kind;
    std::uint32_t line;
    double value;  // of a text, its index in `texts`; of a list or an object, the index past its last descendant
  };

  [[nodiscard]] std::vector<Json> children(std::size_t parent) const {
    std::vector<Json> found;
    for (std::size_t at = parent + 1; at < std::size_t(nodes[parent].value);) {
      found.push_back({*this, at});
      at = nodes[at].kind >= JsonKind::list ? std::size_t(nodes[at].value) : at + 1;
    }
    return found;
  }

  [[noreturn]] void fail(std::size_t line, std::string_view problem) const {
    throw Error(fmt::format("{}, line {}: {}", source, line, problem));
  }

  std::string source;
  std::vector<Node> nodes;
  std::vector<std::string> texts;
};

class JsonDocument::Builder final : public nlohmann::json::json_sax_t {
 public:
  Builder(std::string_view text, Json::Tape& tape) : text_(text), stream_(std::string(text)), tape_(tape) {}
  void parse() { nlohmann::json::sax_parse(stream_, this); }

  bool null() override { return add(JsonKind::null, 0); }
  bool boolean(bool value) override { return add(JsonKind::boolean, value ? 1 : 0); }
  bool number_integer(std::int64_t value) override { return add(JsonKind::number, double(value)); }
  bool number_unsigned(std::uint64_t value) override { return add(JsonKind::number, double(value)); }
  // Rounding the digits straight to float32, and not through a double, gives back the very bits that were written.
  bool number_float(double value, const std::string& digits) override {
    const std::optional<float> single = to_number(digits);
    return add(JsonKind::number, single ? *single : value);
  }
  bool string(std::string& text) override {
    tape_.texts.push_back(text);
    return add(JsonKind::text, double(tape_.texts.size() - 1));
  }
  bool key(std::string& text) override {
    if (!open_.back().keys.insert(text).second) tape_.fail(line(), fmt::format("the key {} comes twice", quote(text)));
    return string(text);
  }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(JsonKind::object); }
  bool start_array(std::size_t /*size*/) override { return open(JsonKind::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read"));
    reason = reason.substr(reason.find(reason.find(" - ") == std::string_view::npos ? "] " : "- ") + 2);
    const std::size_t last = std::min(position, text_.size());
    const std::size_t line_start = last < 2 ? 0 : text_.rfind('\n', last - 2) + 1;
    const std::size_t start = std::max(line_start, last - std::min<std::size_t>(last, 30));
    const std::string_view near = text_.substr(start, 50);
    tape_.fail(line(),
               fmt::format("not valid JSON near {}: {}", quote(trimmed(near.substr(0, near.find('\n')))), reason));
  }

 private:
  struct Open {
    std::size_t node;
    std::set<std::string> keys;
  };

  // The parser may have read one character past the value, so that one does not count.
  std::uint32_t line() {
    const std::size_t position = text_.size() - std::size_t(std::max<std::streamsize>(stream_.rdbuf()->in_avail(), 0));
    for (; counted_ + 1 < position; ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  bool add(JsonKind kind, double value) {
    tape_.nodes.push_back({kind, line(), value});
    return true;
  }

  bool open(JsonKind kind) {
    if (open_.size() == deepest_nesting) tape_.fail(line(), fmt::format("nested over {} deep", deepest_nesting));
    open_.push_back({tape_.nodes.size(), {}});
    return add(kind, 0);
  }

  bool close() {
    tape_.nodes[open_.back().node].value = double(tape_.nodes.size());
    open_.pop_back();
    return true;
  }

  std::string_view text_;
  std::istringstream stream_;
  Json::Tape& tape_;
  std::vector<Open> open_;
  std::size_t counted_ = 0;
  std::uint32_t line_ = 1;
};

JsonDocument::JsonDocument(std::string_view text, std::string source) : tape_(std::make_unique<Json::Tape>()) {
  tape_->source = std::move(source);
  Builder(text, *tape_).parse();
}

JsonDocument::~JsonDocument() = default;

bool Json::is_bool() const { return tape_->nodes[index_].kind == JsonKind::boolean; }
bool Json::is_text() const { return tape_->nodes[index_].kind == JsonKind::text; }
bool Json::is_list() const { return tape_->nodes[index_].kind == JsonKind::list; }
bool Json::is_object() const { return tape_->nodes[index_].kind == JsonKind::object; }

void Json::fail(std::string_view problem) const { tape_->fail(tape_->nodes[index_].line, problem); }

void Json::expect(bool is_so, std::string_view expected) const {
  if (is_so) return;
  const Tape::Node& node = tape_->nodes[index_];
  std::string found = "null";
  if (node.kind == JsonKind::boolean) found = fmt::to_string(node.value != 0);
  if (node.kind == JsonKind::number) found = fmt::format("{:.7g}", node.value);
  if (node.kind == JsonKind::text) found = quote(tape_->texts[std::size_t(node.value)]);
  if (node.kind >= JsonKind::list) found = is_list() ? "a list" : "an object";
  fail(fmt::format("expected {}, but found {}", expected, found));
}

bool Json::boolean() const {
  expect(is_bool(), "true or false");
  return tape_->nodes[index_].value != 0;
}

float Json::number() const {
  const auto [kind, line, value] = tape_->nodes[index_];
  expect(kind == JsonKind::number && std::abs(value) <= std::numeric_limits<float>::max(), "a finite 32-bit number");
  return float(value);
}

std::size_t Json::count() const {
  const auto [kind, line, value] = tape_->nodes[index_];
  expect(kind == JsonKind::number && value >= 0 && value <= 0x1p53 && value == std::floor(value), "a whole number");
  return std::size_t(value);
}

const std::string& Json::text() const {
  expect(is_text(), "a string");
  return tape_->texts[std::size_t(tape_->nodes[index_].value)];
}

std::vector<Json> Json::items() const {
  expect(is_list(), "a list");
  return tape_->children(index_);
}

std::vector<Json> Json::items(std::size_t length, std::string_view meaning) const {
  if (!is_list()) expect(false, fmt::format("a list of {} ({})", length, meaning));
  std::vector<Json> found = items();
  if (found.size() != length) fail(fmt::format("expected {} ({}), but found {}", length, meaning, found.size()));
  return found;
}

std::vector<std::string> Json::texts() const {
  std::vector<std::string> found;
  for (const Json& item : items()) found.push_back(item.text());
  return found;
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  expect(is_object(), "an object");
  const std::vector<Json> children = tape_->children(index_);
  std::vector<std::pair<std::string, Json>> found;
  for (std::size_t i = 0; i < children.size(); i += 2) found.emplace_back(children[i].text(), children[i + 1]);
  return found;
}

std::optional<Json> Json::find(std::string_view key) const {
  for (const auto& [name, value] : members()) {
    if (name == key) return value;
  }
  return std::nullopt;
}

Json Json::operator[](std::string_view key) const {
  if (const std::optional<Json> value = find(key)) return *value;
  fail(fmt::format("the key {} is missing", quote(key)));
}

void Json::allow_keys(const std::vector<std::string>& keys) const {
  for (const auto& [name, value] : members()) {
    if (std::ranges::find(keys, name) == keys.end()) {
      value.fail(fmt::format("unknown key {}; the keys here are {}", quote(name), quote_all(keys)));
    }
  }
}

std::string to_json(const std::string& text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    throw Error(fmt::format("the name {} is not UTF-8; save the file that it came from as UTF-8", quote(text)));
  }
}

}  // namespace fascicle::formats
