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
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/ranks.hpp"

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

void run_on_ranks(const Command& command, const Arguments& arguments) {
  if (ranks().count() == 1) return command.run(arguments);
  std::map<std::string, std::string> words = arguments.given;
  words["the command"] = command.name;
  for (const char* own : {"--device", "--threads"}) words.erase(own);
  ranks().require_same(words, "the ranks share one job, unless FASCICLE_MPI=off runs each on its own");
  // A rank with nothing to do must outlive a request to stop, or the launcher would kill those that are saving.
  if (!command.splits) {
    note(arguments, fmt::format("{} runs on rank 0 alone", command.name));
    return ranks().leads() ? command.run(arguments) : catch_stop_requests();
  }
  const auto reads_standard_input = [](const auto& word) {
    return word.first != "-o" && (word.second == "-" || word.second == "/dev/stdin");
  };
  if (std::ranges::any_of(words, reads_standard_input)) ranks().spread_standard_input();
  command.run(arguments);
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
      return run_on_ranks(command,
                          collect(*app.get_subcommand(command.name), joined({command.options, common_options()})));
    }
    throw UsageError("a command is needed");
  } catch (const CLI::Success& help_or_version) {
    if (ranks().leads()) app.exit(help_or_version);
  } catch (const CLI::Error& error) {
    throw UsageError(error.what());
  }
}

struct Ending {
  int status = 0;
  std::string problem{};
};

Ending run_program(int count, const char* const* words) {
  try {
    ranks().start();
    dispatch(count, words);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) return {failure, "standard output cannot be written"};
    return {};
  } catch (const Abandoned&) {
    return {};
  } catch (const UsageError& error) {
    return {wrong_command_line, fmt::format("{} (see --help)", error.what())};
  } catch (const std::bad_alloc&) {
    return {failure, "out of memory"};
  } catch (const std::exception& error) {
    return {failure, error.what()};
  }
}

}  // namespace
}  // namespace fascicle::cli

int main(int count, char** words) {
  const auto [status, problem] = fascicle::cli::run_program(count, words);
  return fascicle::cli::ranks().finish(status, problem);
}
