#include "cli/command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formats/io/text.hpp"

namespace fascicle::cli {
namespace {

constexpr std::size_t help_width = 100;

// A term, and beside it from `column` on its meaning, in as many lines as that takes.
std::string help_entry(const std::string& term, const std::string& meaning, std::size_t column) {
  std::string entry;
  std::string line = "  " + term;
  const auto end_line = [&] { entry += std::exchange(line, {}) + '\n'; };
  if (line.size() + 2 > column) end_line();
  for (const std::string_view word : formats::words_of(meaning)) {
    if (line.size() + 1 + word.size() > help_width) end_line();
    line.resize(std::max(line.size() + 1, column), ' ');
    line += word;
  }
  end_line();
  return entry;
}

std::string term_for(const Option& option) {
  return fmt::format("{}{}{}", fmt::join(split(option.name, ","), ", "), option.value.empty() ? "" : " ", option.value);
}

}  // namespace

Options joined(std::initializer_list<Options> lists) {
  Options all;
  for (const Options& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Options under(const std::string& heading, Options options) {
  for (Option& option : options) option.heading = heading;
  return options;
}

std::string usage_of(const Command& command) {
  std::string usage = "fascicle " + command.name;
  for (const Option& option : command.options) {
    if (option.required) usage += " " + term_for(option);
    if (!option.required && option.is_positional()) usage += " [" + option.name + "]";
  }
  return usage;
}

std::string help_for(const Command& command) {
  constexpr std::size_t column = 30;
  using Section = std::pair<std::string, std::string>;
  std::vector<Section> sections{{"Arguments", ""}, {"Options", ""}};
  for (const Option& option : command.options) {
    const std::string heading = option.is_positional() ? "Arguments" : option.heading;
    const auto found = std::ranges::find(sections, heading, &Section::first);
    Section& section = found == sections.end() ? sections.emplace_back(heading, "") : *found;
    section.second += help_entry(term_for(option),
                                 option.help + (option.fallback.empty() ? "" : " [" + option.fallback + "]"), column);
  }
  std::string help = fmt::format("{}.\n\nUsage:\n  {} [OPTIONS]\n\nExample:\n  fascicle {}\n", command.summary,
                                 usage_of(command), command.example);
  for (const auto& [heading, entries] : sections) {
    if (!entries.empty()) help += fmt::format("\n{}:\n{}", heading, entries);
  }
  return help + "\nDefaults are in brackets.\n";
}

std::string help_for(const std::vector<Command>& commands) {
  constexpr std::size_t column = 11;
  std::string list;
  for (const Command& command : commands) list += help_entry(command.name, command.summary, column);
  return fmt::format(R"(Runs and trains thousands of neural networks at once, on a GPU or the CPU.

Usage:
  fascicle COMMAND [ARGUMENTS] [OPTIONS]
  fascicle COMMAND --help    the command's options, and an example
  fascicle --version

Example:
  fascicle train mlp:_,16,_ flowers.csv -o flowers.safetensors
  fascicle run flowers.safetensors new.csv

Commands:
{}
Environment:
  FASCICLE_CACHE=FOLDER    where compiled GPU kernels are kept
  FASCICLE_MPI=off         under mpirun or srun, each process runs on its own

Results go to standard output, and all else to standard error. The exit status is 0 on success,
2 for a wrong command line, and 1 for any other failure.
)",
                     list);
}

}  // namespace fascicle::cli
