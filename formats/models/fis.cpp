// A fuzzy system as MATLAB, Octave and fuzzylite save it: sections of `Key=value` lines, and then a rule a line.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "fascicle/error.hpp"
#include "fascicle/fuzzy.hpp"
#include "formats/io/text.hpp"
#include "formats/models/models.hpp"
#include "topologies/fuzzy_checks.hpp"

namespace fascicle::formats {
namespace {

struct FisSection {
  TextLine title;
  std::vector<TextLine> lines{};
};

std::string_view between(std::string_view text, char open, char close) {
  return text.size() > 1 && text.front() == open && text.back() == close ? text.substr(1, text.size() - 2) : text;
}

std::string_view unquoted(std::string_view text) { return between(trimmed(text), '\'', '\''); }

/// The `Key=value` lines of a section.
class FisFields {
 public:
  FisFields(const InputFile& file, const FisSection& section) : file_(file), title_(section.title) {
    for (const auto& [number, text] : section.lines) {
      const std::size_t equals = text.find('=');
      if (equals == text.npos) file.fail(number, fmt::format("expected Key=value, but found {}", quote(text)));
      const std::string_view key = trimmed(text.substr(0, equals));
      const auto [field, is_new] =
          fields_.emplace(squeezed(key), Field{key, {number, trimmed(text.substr(equals + 1))}});
      if (!is_new) file.fail(number, fmt::format("{} is also on line {}", quote(key), field->second.value.number));
    }
  }

  /// Each value can be taken once.
  std::optional<TextLine> take(std::string_view key) {
    const auto field = fields_.extract(lower_case(key));
    return field ? std::optional(field.mapped().value) : std::nullopt;
  }

  TextLine require(std::string_view key) {
    if (const auto value = take(key)) return *value;
    file_.fail(title_.number, fmt::format("{} has no {}", quote(title_.text), key));
  }

  /// How many keys are left that are this and a number.
  [[nodiscard]] std::size_t numbered(std::string_view stem) const {
    return std::ranges::count_if(fields_, [&](const auto& field) {
      return field.first.starts_with(stem) && to_count(field.first.substr(stem.size()));
    });
  }

  void remark_on_the_rest(std::vector<std::string>& remarks) const {
    for (const auto& [name, field] : fields_) {
      remarks.push_back(fmt::format("{}, line {}: {} is ignored", file_.name(), field.value.number, quote(field.key)));
    }
  }

 private:
  struct Field {
    std::string_view key;
    TextLine value;
  };

  const InputFile& file_;
  TextLine title_;
  std::map<std::string, Field> fields_;
};

class FisReader {
 public:
  FisReader(InputFile& file, std::vector<std::string>& remarks) : file_(file), remarks_(remarks), text_(file.text()) {}

  FuzzySystem read() && {
    find_sections();
    FisFields fields(file_, system_section_.value());
    read_methods(fields);
    check_count(fields.require("NumInputs"), "NumInputs", inputs_.size(), "[Input] section");
    check_count(fields.require("NumOutputs"), "NumOutputs", outputs_.size(), "[Output] section");
    if (inputs_.empty() || outputs_.empty()) file_.fail("a fuzzy system needs an [Input1] and an [Output1]");
    for (const FisSection& section : inputs_) system_.inputs.push_back(read_variable(section, false));
    for (const FisSection& section : outputs_) system_.outputs.push_back(read_variable(section, true));
    read_rules(fields.take("NumRules"));
    for (const char* key : {"Name", "Version"}) fields.take(key);
    fields.remark_on_the_rest(remarks_);
    return std::move(system_);
  }

 private:
  void find_sections() {
    FisSection* section = nullptr;
    for (const TextLine line : lines_of(text_)) {
      const auto [number, text] = line;
      if (text.starts_with('%') || text.starts_with('#')) continue;
      if (section == nullptr && squeezed(text) != "[system]") {
        file_.fail(number, fmt::format("a .fis file begins with [System], but this begins with {}", quote(text)));
      }
      if (text.starts_with('[')) {
        section = &open_section(line);
      } else {
        section->lines.push_back(line);
      }
    }
    if (section == nullptr) file_.fail("is empty; a .fis file begins with [System]");
  }

  FisSection& open_section(TextLine title) {
    const std::string name = squeezed(title.text);
    if (name == "[system]" && !system_section_) return system_section_.emplace(FisSection{title});
    if (name == "[rules]" && !rules_) return rules_.emplace(FisSection{title});
    const bool input = name.starts_with("[input");
    if ((!input && !name.starts_with("[output")) || !name.ends_with(']')) {
      file_.fail(title.number, fmt::format("expected [Input{}], [Output{}] or one [Rules], but found {}",
                                           inputs_.size() + 1, outputs_.size() + 1, quote(title.text)));
    }
    std::vector<FisSection>& sections = input ? inputs_ : outputs_;
    const std::string place = fmt::format("[{}{}]", input ? "Input" : "Output", sections.size() + 1);
    if (name != lower_case(place)) remark(title.number, fmt::format("{} counts as {}", quote(title.text), place));
    return sections.emplace_back(FisSection{title});
  }

  void remark(std::size_t line, std::string_view text) {
    remarks_.push_back(fmt::format("{}, line {}: {}", file_.name(), line, text));
  }

  template <typename Check>
  void check_line(std::size_t line, const Check& check) const {
    try {
      check();
    } catch (const Error& error) {
      file_.fail(line, error.what());
    }
  }

  void check_count(TextLine declared, std::string_view key, std::size_t found, std::string_view noun) const {
    if (file_.count(declared.number, declared.text, key) == found) return;
    file_.fail(declared.number, fmt::format("{} is {}, but the file has {}", key, declared.text, counted(found, noun)));
  }

  void read_methods(FisFields& fields) {
    const TextLine type = fields.require("Type");
    const std::string kind = squeezed(unquoted(type.text));
    if (kind != "mamdani" && kind != "sugeno") {
      file_.fail(type.number, fmt::format("unknown Type {}; it is 'mamdani' or 'sugeno'", quote(unquoted(type.text))));
    }
    // The defuzzifier comes first, as it says which of the others are used.
    for (const topologies::Method& method : topologies::fuzzy_methods) {
      const bool defuzzifier = method.value == &FuzzySystem::defuzzifier;
      const TextLine line = defuzzifier ? fields.require(method.key) : fields.take(method.key).value_or(TextLine{});
      system_.*method.value = lower_case(trimmed(unquoted(line.text)));
      check_line(line.number, [&] { check_method(system_, method); });
      if (!defuzzifier || system_.sugeno() == (kind == "sugeno")) continue;
      file_.fail(line.number,
                 fmt::format("DefuzzMethod {} is not for a {} system, which takes {}", quote(system_.defuzzifier), kind,
                             system_.sugeno() ? "centroid, bisector, som, mom or lom" : "wtaver or wtsum"));
    }
  }

  [[nodiscard]] double number(TextLine word) const {
    const std::optional<double> value = to_double(word.text);
    if (value && std::isfinite(*value)) return *value;
    file_.fail(word.number,
               fmt::format("expected a finite number, with a decimal point if any, but found {}", quote(word.text)));
  }

  [[nodiscard]] std::vector<double> numbers(TextLine list) const {
    const std::string_view inside = between(list.text, '[', ']');
    if (inside == list.text) file_.fail(list.number, fmt::format("expected [numbers], but found {}", quote(list.text)));
    std::vector<double> values;
    for (std::string_view word : words_of(inside)) {
      if (word.ends_with(',')) word.remove_suffix(1);  // before a space it can only be a separator
      values.push_back(number({list.number, word}));
    }
    return values;
  }

  FuzzyVariable read_variable(const FisSection& section, bool output) {
    FisFields fields(file_, section);
    const TextLine range = fields.require("Range");
    const std::vector<double> ends = numbers(range);
    if (ends.size() != 2) file_.fail(range.number, fmt::format("Range is [low high], not {}", quote(range.text)));
    FuzzyVariable variable{as_utf8(unquoted(fields.take("Name").value_or(TextLine{}).text)), ends[0], ends[1]};
    if (output) check_line(range.number, [&] { topologies::check_output_range(system_, variable); });
    const std::size_t count = fields.numbered("mf");
    check_count(fields.require("NumMFs"), "NumMFs", count, "MF line");
    for (std::size_t k = 1; k <= count; ++k) {
      const TextLine line = fields.require(fmt::format("MF{}", k));
      const FuzzySet& set = variable.sets.emplace_back(read_set(line));
      check_line(line.number,
                 [&] { output ? topologies::check_output_set(system_, set) : topologies::check_membership(set); });
    }
    fields.remark_on_the_rest(remarks_);
    return variable;
  }

  // It is read from the right, as the label may hold anything.
  [[nodiscard]] FuzzySet read_set(TextLine line) const {
    const std::size_t list = line.text.rfind('[');
    const std::string_view head = trimmed(line.text.substr(0, list));
    const std::size_t colon = head.rfind(':');
    if (list == head.npos || colon == head.npos || !head.ends_with(',')) {
      file_.fail(line.number, fmt::format("expected 'label':'type',[parameters], but found {}", quote(line.text)));
    }
    FuzzySet set{as_utf8(unquoted(head.substr(0, colon))),
                 lower_case(trimmed(unquoted(head.substr(colon + 1, head.size() - colon - 2))))};
    const std::optional<std::size_t> count = topologies::parameters_of_set(set.type, system_.inputs.size());
    if (!count) return set;  // to be refused for its type, whatever its parameters are
    set.parameters = numbers({line.number, line.text.substr(list)});
    constexpr std::size_t padded_length = 4;  // with zeros, by old releases of MATLAB
    if (set.parameters.size() == padded_length && *count < padded_length &&
        std::all_of(set.parameters.begin() + std::ptrdiff_t(*count), set.parameters.end(), std::logical_not())) {
      set.parameters.resize(*count);
    }
    return set;
  }

  void read_rules(std::optional<TextLine> declared) {
    for (const TextLine line : rules_ ? rules_->lines : std::vector<TextLine>()) {
      const FuzzyRule& rule = system_.rules.emplace_back(read_rule(line));
      check_line(line.number, [&] { topologies::check_rule(system_, rule); });
      if (std::ranges::min(rule.outputs) < 0)
        remark(line.number, "a negated output is the set 1 - mu, unlike in fuzzylite");
    }
    if (!declared || file_.count(declared->number, declared->text, "NumRules") == system_.rules.size()) return;
    if (!rules_) file_.fail(declared->number, fmt::format("NumRules is {}, but there is no [Rules]", declared->text));
    remark(declared->number, fmt::format("NumRules is {}, but the file has {}; all of those are used", declared->text,
                                         counted(system_.rules.size(), "rule")));
  }

  [[nodiscard]] FuzzyRule read_rule(TextLine line) const {
    const std::vector<std::string_view> halves = split_at(line.text, ':');
    const std::size_t open = halves[0].find('(');
    const std::vector<std::string_view> sides = split_at(halves[0].substr(0, open), ',');
    if (halves.size() != 2 || sides.size() != 2 || open == halves[0].npos || !halves[0].ends_with(')')) {
      file_.fail(line.number,
                 fmt::format("expected a rule such as \"1 2, 3 (1) : 1\", but found {}", quote(line.text)));
    }
    const double connective = number({line.number, halves[1]});
    if (connective != 1 && connective != 2) {
      file_.fail(line.number, fmt::format("a rule ends in 1 for AND or 2 for OR, not in {}", quote(halves[1])));
    }
    return {indices({line.number, sides[0]}), indices({line.number, sides[1]}),
            number({line.number, trimmed(between(halves[0].substr(open), '(', ')'))}), connective == 2};
  }

  [[nodiscard]] std::vector<int> indices(TextLine list) const {
    std::vector<int> found;
    for (const std::string_view word : words_of(list.text)) {
      const double index = number({list.number, word});
      if (index != std::floor(index) || std::abs(index) > INT32_MAX) {
        file_.fail(list.number,
                   fmt::format("{} is not the index of a membership function; there are no hedges", quote(word)));
      }
      found.push_back(int(index));
    }
    return found;
  }

  const InputFile& file_;
  std::vector<std::string>& remarks_;
  std::string text_;
  std::optional<FisSection> system_section_;
  std::vector<FisSection> inputs_;
  std::vector<FisSection> outputs_;
  std::optional<FisSection> rules_;
  FuzzySystem system_;
};

}  // namespace

Model read_fis_model(InputFile& file, const ModelOptions& options) {
  Model model;
  const FuzzySystem system = FisReader(file, model.remarks).read();
  if (system.sugeno() && options.resolution > 0) {
    model.remarks.push_back(fmt::format("{} is a Sugeno system, which needs no resolution", file.name()));
  }
  try {
    model.network = fuzzy(system, {options.resolution, options.matlab});
  } catch (const Error& error) {
    file.fail(error.what());
  }
  return model;
}

}  // namespace fascicle::formats

fascicle::FuzzySystem fascicle::read_fis(const std::filesystem::path& file, std::vector<std::string>* remarks) {
  formats::InputFile input(file);
  std::vector<std::string> unwanted;
  return formats::FisReader(input, remarks != nullptr ? *remarks : unwanted).read();
}
