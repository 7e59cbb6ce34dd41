// The only file that knows CLI11: it turns each command's table of options into a parser, and errors into exit
// statuses.
#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cctype>
#include <cstdio>
#include <new>

#include "cli/command.hpp"
#include "cli/job.hpp"

namespace fascicle::cli {
namespace {

constexpr int failure = 1;
constexpr int wrong_command_line = 2;

std::vector<Command> all_commands() {
  return {
      devices_command(), plan_command(),   run_command(),    train_command(), test_command(),
      convert_command(), faults_command(), digits_command(), jobs_command(),  bench_command(),
  };
}

bool is_flag(const Option& option) { return option.value.empty() && option.name.starts_with('-'); }

void declare(CLI::App& parser, const Option& option, const std::string& group) {
  const std::string help = option.help + (option.fallback.empty() ? "" : " [" + option.fallback + "]");
  CLI::Option* const declared =
      is_flag(option) ? parser.add_flag(option.name, help) : parser.add_option(option.name, help);
  declared->required(option.required)->group(group);
  if (!is_flag(option)) declared->option_text(option.value.empty() ? " " : option.value);
}

void declare(CLI::App& app, const Command& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  parser.footer("Example:\n  fascicle " + command.example);
  for (const Option& option : command.options) declare(parser, option, "Options");
  for (const Option& option : common_options()) declare(parser, option, "Options of every command");
}

Arguments collect(const CLI::App& parser, const Options& options) {
  Arguments arguments;
  for (const Option& option : options) {
    const std::string name = split(option.name, ",")[0];
    arguments.fallbacks[name] = option.fallback;
    const CLI::Option& parsed = *parser.get_option(name);
    if (parsed.count() == 0) continue;
    arguments.given[name] = is_flag(option) ? fmt::format("{:d}", parsed.as<bool>()) : parsed.as<std::string>();
    const std::vector<std::string> choices = split(option.value, "|");
    if (choices.size() > 1 && std::ranges::none_of(option.value, [](unsigned char c) { return std::isupper(c); }) &&
        std::ranges::find(choices, arguments.text(name)) == choices.end()) {
      arguments.reject(name, fmt::format("one of {}", fmt::join(choices, ", ")));
    }
  }
  return arguments;
}

void dispatch(int count, const char* const* words) {
  CLI::App app("Runs and trains thousands of neural networks at once, on a GPU or the CPU.", "fascicle");
  app.set_version_flag("--version", "fascicle " FASCICLE_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  const std::vector<Command> commands = all_commands();
  for (const Command& command : commands) declare(app, command);
  app.footer("\"fascicle COMMAND --help\" gives a command's options and an example.");
  try {
    app.parse(count, words);
    for (const Command& command : commands) {
      if (!app.got_subcommand(command.name)) continue;
      return command.run(collect(*app.get_subcommand(command.name), joined({command.options, common_options()})));
    }
    throw UsageError("a command is needed");
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
  } catch (const CLI::Error& error) {
    throw UsageError(error.what());
  }
}

int report(const char* problem, int status) {
  std::fprintf(stderr, "fascicle: %s%s\n", problem, status == wrong_command_line ? " (see --help)" : "");
  return status;
}

}  // namespace
}  // namespace fascicle::cli

int main(int count, char** words) {
  using namespace fascicle::cli;
  try {
    dispatch(count, words);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      return report("standard output cannot be written", failure);
    return 0;
  } catch (const UsageError& error) {
    return report(error.what(), wrong_command_line);
  } catch (const std::bad_alloc&) {
    return report("out of memory", failure);
  } catch (const std::exception& error) {
    return report(error.what(), failure);
  }
}
