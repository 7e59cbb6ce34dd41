// A recursive-descent parser, with a method for each level of Python's precedence.

#include <algorithm>
#include <array>
#include <initializer_list>

#include "engine/expression/lexer.hpp"
#include "engine/expression/syntax.hpp"

namespace fascicle::engine::expr {
namespace {

constexpr std::array<std::string_view, 14> keywords{"and", "def", "elif", "else", "for",    "from", "if",
                                                    "in",  "not", "or",   "pass", "return", "True", "False"};
constexpr std::array<std::string_view, 21> unsupported_keywords{
    "None",   "as",     "assert", "async",  "await",    "break", "class", "continue", "del",  "except", "finally",
    "global", "import", "is",     "lambda", "nonlocal", "raise", "try",   "while",    "with", "yield"};

bool is_keyword(std::string_view word) {
  return std::ranges::count(keywords, word) + std::ranges::count(unsupported_keywords, word) > 0;
}

/// Says why a token that is valid in Python cannot be used, or returns nothing.
std::string objection_to(const Token& token) {
  if (token.kind == Token::Kind::string) return "a string can only be a docstring";
  if (token.kind == Token::Kind::indent) return "this line is indented further than its block";
  if (token.text == ".") return "attributes are not supported; write sin(x), and not math.sin(x)";
  if (token.text == "[") return "lists are not supported; only a group's name takes an index, as in h[-1]";
  if (token.text == "^") return "\"^\" is not supported; a power is written **";
  if (token.text == "//") return "\"//\" is not supported; write floor(a / b)";
  if (token.text == "import") return "write an import as \"from math import sin\"";
  if (token.text == "while") return "\"while\" is not supported; a loop is \"for _ in range(N)\", with a constant N";
  if (std::ranges::count(unsupported_keywords, token.text) > 0)
    return fmt::format("\"{}\" is not supported", token.text);
  return "";
}

class Parser {
  using Symbols = std::initializer_list<std::string_view>;

 public:
  explicit Parser(std::string_view text) : tokens_(tokenize(text)) {}

  Block whole() && {
    Block block;
    while (next().kind != Token::Kind::end) statement(block);
    return block;
  }

 private:
  /// Counts one level of nesting while it lives.
  class Nested {
   public:
    explicit Nested(Parser& parser) : nesting_(parser.nesting_) {
      if (++nesting_ > max_nesting) fail_at(parser.next().at, "the nesting passes the limit of {} levels", max_nesting);
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --nesting_; }

   private:
    int& nesting_;
  };

  [[nodiscard]] const Token& next() const { return tokens_[index_]; }
  const Token& take() { return tokens_[index_++]; }
  [[nodiscard]] bool sees(Symbols symbols) const { return std::ranges::count(symbols, next().text) > 0; }

  bool accept(std::string_view symbol) {
    const bool seen = sees({symbol});
    if (seen) take();
    return seen;
  }

  bool accept(Token::Kind kind) {
    const bool seen = next().kind == kind;
    if (seen) take();
    return seen;
  }

  [[noreturn]] void expected(std::string_view what) const {
    if (const std::string objection = objection_to(next()); !objection.empty()) fail_at(next().at, "{}", objection);
    fail_at(next().at, "expected {}, but found {}", what,
            next().text.empty() ? "the end of the line" : fmt::format("\"{}\"", next().text));
  }

  void expect(std::string_view symbol) {
    if (!accept(symbol)) expected(fmt::format("\"{}\"", symbol));
  }

  Term name() {
    if (next().kind != Token::Kind::name || is_keyword(next().text)) expected("a name");
    const Token& token = take();
    return {.kind = Term::Kind::name, .at = token.at, .name = std::string(token.text)};
  }

  void statement(Block& block) {
    if (sees({"if"})) return block.push_back(branch());
    if (sees({"for"})) return block.push_back(loop());
    if (sees({"def"})) return block.push_back(definition());
    simple_statements(block);
  }

  Block suite() {
    const Nested nested(*this);
    Block block;
    expect(":");
    if (!accept(Token::Kind::newline)) {
      simple_statements(block);
      return block;
    }
    if (!accept(Token::Kind::indent)) fail_at(next().at, "expected an indented block");
    while (!accept(Token::Kind::dedent)) statement(block);
    return block;
  }

  Statement branch() {
    Statement made{.kind = Statement::Kind::branch, .at = take().at, .value = term(), .body = suite()};
    if (sees({"elif"})) {
      const Nested nested(*this);
      made.otherwise.push_back(branch());
    } else if (accept("else")) {
      made.otherwise = suite();
    }
    return made;
  }

  Statement loop() {
    Statement made{.kind = Statement::Kind::loop, .at = take().at, .name = name().name};
    expect("in");
    made.value = term();
    if (made.value.kind != Term::Kind::call || made.value.name != "range")
      fail_at(made.value.at, "a loop goes over range(N), with a constant N");
    made.body = suite();
    return made;
  }

  Statement definition() {
    if (nesting_ > 0) fail_at(next().at, "a function can only be defined at the top level");
    Statement made{.kind = Statement::Kind::definition, .at = take().at, .name = name().name};
    expect("(");
    while (!accept(")")) {
      Term parameter = name();
      if (std::ranges::count(made.targets, parameter.name, &Term::name) > 0)
        fail_at(parameter.at, "two parameters are named \"{}\"", parameter.name);
      made.targets.push_back(std::move(parameter));
      if (sees({":"})) fail_at(next().at, "all values are real numbers, so leave out the type annotation");
      if (!accept(",") && !sees({")"})) expected("\",\" or \")\"");
    }
    in_function_ = true;
    made.body = suite();
    in_function_ = false;
    return made;
  }

  void simple_statements(Block& block) {
    simple_statement(block);
    while (accept(";") && next().kind != Token::Kind::newline) simple_statement(block);
    if (!accept(Token::Kind::newline)) expected("an operator or the end of the line");
  }

  void simple_statement(Block& block) {
    const Position at = next().at;
    if (accept("pass") || accept(Token::Kind::string)) return;
    if (accept("from")) {
      while (next().kind != Token::Kind::newline && !sees({"import"})) take();
      expect("import");
      while (next().kind != Token::Kind::newline && !sees({";"})) take();
      return;
    }
    if (accept("return")) {
      if (!in_function_) fail_at(at, "\"return\" is outside a function");
      return block.push_back({.kind = Statement::Kind::result, .at = at, .value = terms()});
    }
    Statement made{.at = at, .value = terms()};
    if (sees({"+=", "-=", "*=", "/=", "%=", "**="})) {
      if (made.value.kind != Term::Kind::name) fail_at(at, "only a name can be assigned to with {}", next().text);
      const std::string_view symbol = take().text;
      made.targets.push_back(made.value);
      made.value = {.kind = Term::Kind::arithmetic,
                    .at = at,
                    .operands = {made.targets.front(), terms()},
                    .operators = {std::string(symbol.substr(0, symbol.size() - 1))}};
    } else {
      while (accept("=")) made.targets.push_back(checked_target(std::exchange(made.value, terms())));
    }
    if (!made.targets.empty()) made.kind = Statement::Kind::assignment;
    block.push_back(std::move(made));
  }

  static Term checked_target(Term target) {
    const auto is_name = [](const Term& term) { return term.kind == Term::Kind::name; };
    if (!is_name(target) && (target.kind != Term::Kind::tuple || !std::ranges::all_of(target.operands, is_name)))
      fail_at(target.at, "only a name or a tuple of names can be assigned to");
    return target;
  }

  /// One term, or a tuple if a comma follows it.
  Term terms() {
    Term first = term();
    if (!sees({","})) return first;
    Term tuple{.kind = Term::Kind::tuple, .at = first.at};
    tuple.operands.push_back(std::move(first));
    while (accept(",") && next().kind != Token::Kind::newline && !sees({")", "=", ";"}))
      tuple.operands.push_back(term());
    return tuple;
  }

  Term term() {
    const Nested nested(*this);
    Term first = disjunction();
    if (!accept("if")) return first;
    Term made{.kind = Term::Kind::conditional, .at = first.at};
    made.operands.push_back(std::move(first));
    made.operands.push_back(disjunction());
    expect("else");
    made.operands.push_back(term());
    return made;
  }

  /// Operands with operators of equal precedence between them. They make one term, so a long sum is not a deep tree.
  Term sequence(Term (Parser::*operand)(), Symbols symbols, Term::Kind kind = Term::Kind::arithmetic) {
    Term first = (this->*operand)();
    if (!sees(symbols)) return first;
    Term made{.kind = kind, .at = first.at};
    made.operands.push_back(std::move(first));
    while (sees(symbols)) {
      made.operators.emplace_back(take().text);
      made.operands.push_back((this->*operand)());
    }
    return made;
  }

  Term prefixed(Term (Parser::*operand)()) {
    const Nested nested(*this);
    Term made{.kind = Term::Kind::unary, .at = next().at, .operators = {std::string(take().text)}};
    made.operands.push_back((this->*operand)());
    return made;
  }

  Term disjunction() { return sequence(&Parser::conjunction, {"or"}); }
  Term conjunction() { return sequence(&Parser::negation, {"and"}); }
  Term negation() { return sees({"not"}) ? prefixed(&Parser::negation) : comparison(); }
  Term comparison() { return sequence(&Parser::sum, {"<", "<=", ">", ">=", "==", "!="}, Term::Kind::comparison); }
  Term sum() { return sequence(&Parser::product, {"+", "-"}); }
  Term product() { return sequence(&Parser::factor, {"*", "/", "%"}); }
  Term factor() { return sees({"-", "+"}) ? prefixed(&Parser::factor) : power(); }

  Term power() {
    Term base = atom();
    if (!accept("**")) return base;
    const Nested nested(*this);
    Term made{.kind = Term::Kind::arithmetic, .at = base.at, .operators = {"**"}};
    made.operands.push_back(std::move(base));
    made.operands.push_back(factor());
    return made;
  }

  Term atom() {
    const Position at = next().at;
    if (next().kind == Token::Kind::number) return {.at = at, .number = take().number};
    if (sees({"True", "False"})) return {.at = at, .number = take().text == "True" ? 1.0 : 0.0};
    if (accept("(")) {
      Term inside = terms();
      expect(")");
      return inside;
    }
    if (next().kind != Token::Kind::name || is_keyword(next().text)) expected("a value");
    Term made = name();
    if (accept("[")) {
      made.kind = Term::Kind::subscript;
      made.operands.push_back(term());
      expect("]");
    } else if (accept("(")) {
      made.kind = Term::Kind::call;
      while (!accept(")")) {
        made.operands.push_back(term());
        if (sees({"="})) fail_at(made.operands.back().at, "arguments are given by position, not by name");
        if (!accept(",") && !sees({")"})) expected("\",\" or \")\"");
      }
    }
    return made;
  }

  std::vector<Token> tokens_;
  std::size_t index_ = 0;
  int nesting_ = 0;
  bool in_function_ = false;
};

}  // namespace

Block parse(std::string_view text) { return Parser(text).whole(); }

}  // namespace fascicle::engine::expr
