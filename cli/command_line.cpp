// The only file that knows CLI11, which sorts the words. The errors are our own, since they can say what would work.
#include "cli/command_line.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cctype>

#include "formats/io/text.hpp"

namespace fascicle::cli {
namespace {

std::string first_name(const Option& option) { return split(option.name, ",")[0]; }

// The option that begins most like the word, if they share a few letters.
std::optional<std::string> option_like(const Command& command, const std::string& word) {
  const std::string typed = "--" + formats::lower_case(word.substr(std::min(word.find_first_not_of('-'), word.size())));
  std::optional<std::string> nearest;
  std::ptrdiff_t longest = 4;
  for (const Option& option : command.options) {
    const std::ptrdiff_t shared = std::ranges::mismatch(typed, option.name).in1 - typed.begin();
    if (shared <= longest) continue;
    longest = shared;
    nearest = first_name(option);
  }
  return nearest;
}

void refuse_extra_words(const Command& command, std::vector<std::string> words) {
  std::erase(words, "--");
  if (words.empty()) return;
  const auto unknown = std::ranges::find_if(words, [](const std::string& word) { return word.starts_with('-'); });
  const std::string form = "the form is " + usage_of(command);
  if (unknown == words.end())
    throw UsageError(fmt::format("{} is a word too many; {}", formats::quote(words[0]), form));
  const std::optional<std::string> meant = option_like(command, *unknown);
  throw UsageError(fmt::format("{} has no option {}{}; {}", command.name, formats::quote(*unknown),
                               meant ? ", and the nearest is " + *meant : "", form));
}

[[noreturn]] void refuse_missing_value(const std::string& name) { throw UsageError(name + " needs a value after it"); }

void check_value(const Arguments& arguments, const Option& option) {
  const std::string name = first_name(option);
  const std::string value = arguments.text(name);
  if (!option.is_positional() && value.starts_with("--")) refuse_missing_value(name);
  if (value.empty() && (option.is_positional() || option.value == "FILE" || option.value == "FOLDER"))
    arguments.reject(name, "a name");
  const std::vector<std::string> choices = split(option.value, "|");
  if (choices.size() > 1 && std::ranges::none_of(option.value, [](unsigned char c) { return std::isupper(c); }) &&
      std::ranges::find(choices, value) == choices.end()) {
    arguments.reject(name, fmt::format("one of {}", fmt::join(choices, ", ")));
  }
}

Arguments collect(const Command& command, const CLI::App& parser) {
  refuse_extra_words(command, parser.remaining());
  Arguments arguments;
  for (const Option& option : command.options) {
    const std::string name = first_name(option);
    arguments.fallbacks[name] = option.fallback;
    const CLI::Option& parsed = *parser.get_option(name);
    if (parsed.count() == 0) {
      if (option.required) throw UsageError(fmt::format("{} is required; the form is {}", name, usage_of(command)));
    } else if (option.is_flag()) {
      arguments.given[name] = fmt::format("{:d}", parsed.as<bool>());
    } else {
      const bool is_list_of_pairs = option.value == "NAME=VALUE";
      if (parsed.count() > 1 && !is_list_of_pairs) throw UsageError(name + " is given more than once");
      arguments.given[name] = fmt::to_string(fmt::join(parsed.results(), ","));
      check_value(arguments, option);
    }
  }
  return arguments;
}

}  // namespace

std::optional<Arguments> read_command_line(const Command& command, std::span<const std::string> words) {
  CLI::App parser;
  parser.allow_extras()->set_help_flag();
  for (const Option& option : command.options) {
    option.is_flag() ? parser.add_flag(option.name) : parser.add_option(option.name)->take_all();
  }
  try {
    parser.parse(std::vector(words.rbegin(), words.rend()));
    return parser.count("--help") > 0 ? std::nullopt : std::optional(collect(command, parser));
  } catch (const CLI::ArgumentMismatch&) {
    refuse_missing_value(words.back());
  } catch (const CLI::Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace fascicle::cli
