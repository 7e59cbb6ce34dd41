#include "engine/expression/lexer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

namespace fascicle::engine::expr {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// As in Python, a name may have letters beyond ASCII.
bool is_name_part(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         static_cast<unsigned char>(c) >= 0x80;
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
    if (rest_.size() <= max_text_bytes) return;
    const std::size_t size = rest_.size();
    advance(max_text_bytes);
    fail_at(at_, "the text has {} bytes; the limit is {}", size, max_text_bytes);
  }

  std::vector<Token> tokens() && {
    while (!rest_.empty()) {
      const char next = rest_.front();
      if (next == ' ' || next == '\t' || next == '\r' || next == '\f') {
        if (line_is_empty_) indent_ = next == '\t' ? indent_ / 8 * 8 + 8 : indent_ + 1;
        advance(1);
      } else if (next == '#') {
        advance(rest_.find('\n'));
      } else if (rest_.starts_with("\\\n") || rest_.starts_with("\\\r\n")) {
        advance(rest_.find('\n') + 1);
      } else if (next == '\n') {
        if (open_.empty()) end_line();
        advance(1);
      } else {
        if (std::exchange(line_is_empty_, false)) follow_indent();
        take_token();
      }
    }
    if (!open_.empty()) fail_at(open_.back(), "this bracket is never closed");
    end_line();
    for (; indents_.size() > 1; indents_.pop_back()) tokens_.push_back({Token::Kind::dedent, at_});
    tokens_.push_back({Token::Kind::end, at_});
    return std::move(tokens_);
  }

 private:
  std::string_view advance(std::size_t bytes) {
    const std::string_view passed = rest_.substr(0, bytes);
    rest_.remove_prefix(passed.size());
    for (const char c : passed) {
      const bool continues_character = (static_cast<unsigned char>(c) & 0xC0U) == 0x80;
      at_ = c == '\n' ? Position{at_.line + 1, 1} : Position{at_.line, at_.column + (continues_character ? 0 : 1)};
    }
    return passed;
  }

  Token& add(Token::Kind kind, std::size_t bytes) {
    const Position at = at_;
    return tokens_.emplace_back(Token{kind, at, advance(bytes)});
  }

  void end_line() {
    if (!line_is_empty_) tokens_.push_back({Token::Kind::newline, at_});
    line_is_empty_ = true;
    indent_ = 0;
  }

  void follow_indent() {
    if (indents_.empty() || indent_ > indents_.back()) {
      if (!indents_.empty()) tokens_.push_back({Token::Kind::indent, at_});
      indents_.push_back(indent_);
    }
    for (; indents_.size() > 1 && indent_ < indents_.back(); indents_.pop_back())
      tokens_.push_back({Token::Kind::dedent, at_});
    if (indent_ != indents_.back()) fail_at(at_, "this line's indentation matches that of no enclosing block");
  }

  [[nodiscard]] std::size_t end_of_name(std::size_t from) const {
    while (from < rest_.size() && is_name_part(rest_[from])) ++from;
    return from;
  }

  void take_token() {
    const char next = rest_.front();
    if (is_digit(next) || (next == '.' && rest_.size() > 1 && is_digit(rest_[1]))) return take_number();
    if (next == '"' || next == '\'') return take_string();
    if (!is_name_part(next)) return take_symbol();
    add(Token::Kind::name, end_of_name(0));
  }

  void take_number() {
    std::size_t end = end_of_name(0);
    if (rest_.substr(end).starts_with('.')) end = end_of_name(end + 1);
    const bool signed_exponent = (rest_[end - 1] == 'e' || rest_[end - 1] == 'E') && end < rest_.size() &&
                                 (rest_[end] == '-' || rest_[end] == '+');
    Token& token = add(Token::Kind::number, signed_exponent ? end_of_name(end + 1) : end);
    std::string digits(token.text);
    std::erase(digits, '_');
    const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), token.number);
    if (error != std::errc() || stop != digits.data() + digits.size())
      fail_at(token.at, "\"{}\" is not a decimal number that float64 can hold", token.text);
  }

  void take_string() {
    const bool triple = rest_.starts_with(std::string(3, rest_.front()));
    const std::string_view quotes = rest_.substr(0, triple ? 3 : 1);
    for (std::size_t i = quotes.size(); i < rest_.size() && (triple || rest_[i] != '\n'); ++i) {
      if (rest_.substr(i).starts_with(quotes)) {
        add(Token::Kind::string, i + quotes.size());
        return;
      }
      if (rest_[i] == '\\') ++i;
    }
    fail_at(at_, "this string is never closed");
  }

  void take_symbol() {
    constexpr std::array<std::string_view, 13> longer{
        "**=", "**", "//", "<=", ">=", "==", "!=", "+=", "-=", "*=", "/=", "%=", "->"};
    const auto* const found = std::ranges::find_if(longer, [&](auto symbol) { return rest_.starts_with(symbol); });
    const char next = rest_.front();
    if (next < ' ' || next == '\x7F') fail_at(at_, "the control character {} cannot be used here", int{next});
    if (next == '(' || next == '[') open_.push_back(at_);
    if ((next == ')' || next == ']') && !open_.empty()) open_.pop_back();
    add(Token::Kind::symbol, found == longer.end() ? 1 : found->size());
  }

  std::string_view rest_;
  Position at_;
  std::vector<Token> tokens_;
  std::vector<Position> open_;  // the brackets that are not closed yet
  std::vector<int> indents_;    // of the enclosing blocks
  int indent_ = 0;
  bool line_is_empty_ = true;
};

}  // namespace

std::vector<Token> tokenize(std::string_view text) { return Lexer(text).tokens(); }

}  // namespace fascicle::engine::expr
