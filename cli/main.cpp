// Finds the command, runs it on the ranks that it takes, and turns errors into exit statuses.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>
#include <ranges>
#include <set>
#include <system_error>

#include "cli/command_line.hpp"
#include "cli/mpi/ranks.hpp"
#include "cli/output.hpp"
#include "cli/pick.hpp"
#include "cli/progress.hpp"
#include "cli/setup.hpp"

namespace fascicle::cli {
namespace {

constexpr int failure = 1;
constexpr int wrong_command_line = 2;

std::vector<Command> all_commands() {
  std::vector<Command> commands{
      devices_command(), plan_command(),    fit_command(),    run_command(),    train_command(),
      test_command(),    convert_command(), faults_command(), digits_command(), jobs_command(),
      bench_command(),   rollout_command(), evolve_command(),
  };
  for (Command& command : commands) command.options = joined({command.options, common_options()});
  return commands;
}

void run_on_ranks(const Command& command, const Arguments& arguments) {
  std::ignore = batch_options(arguments, 0);  // a mistake in these need not wait until the data has been read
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

void dispatch(std::span<const std::string> words) {
  const auto show = [](const std::string& text) {
    if (ranks().leads()) fmt::print("{}", text);
  };
  const std::vector<Command> commands = all_commands();
  const bool asks_help = !words.empty() && (words[0] == "--help" || words[0] == "-h" || words[0] == "help");
  if (asks_help) words = words.subspan(1);
  if (asks_help && words.empty()) return show(help_for(commands));
  const std::string name = words.empty() ? "" : words[0];
  if (name == "--version") return show("fascicle " FASCICLE_VERSION "\n");
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) {
    throw UsageError(fmt::format("the first word must be a command{}: {}",
                                 name.empty() ? "" : ", not " + formats::quote(name),
                                 fmt::join(commands | std::views::transform(&Command::name), ", ")));
  }
  const std::optional<Arguments> arguments = asks_help ? std::nullopt : read_command_line(*command, words.subspan(1));
  arguments ? run_on_ranks(*command, with_default_pick(*arguments)) : show(help_for(*command));
}

// A write to a closed pipe, or past the limit on a file's size, is to fail and be reported like any other. A standard
// stream that is closed keeps its number, which the next file to be opened would otherwise get.
void guard_streams() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

struct Ending {
  int status = 0;
  std::string problem{};
};

Ending run_program(int count, const char* const* words) {
  try {
    guard_streams();
    ranks().start();
    std::set<std::string> heard;
    const Scope scope({.warn = [&](const std::string& text) {
      if (heard.insert(text).second) warn(text);
    }});
    dispatch(std::vector<std::string>(words + 1, words + count));
    flush_results();
    return {};
  } catch (const Abandoned&) {
    return {};
  } catch (const UsageError& error) {
    return {wrong_command_line, fmt::format("{} (see --help)", error.what())};
  } catch (const std::bad_alloc&) {
    return {failure, "out of memory; try a smaller network, fewer --instances or less data"};
  } catch (const std::system_error& error) {
    if (std::ferror(stdout) == 0) return {failure, error.what()};
    return {failure, "standard output: cannot be written: " + error.code().message()};
  } catch (const std::exception& error) {
    return {failure, error.what()};
  }
}

}  // namespace
}  // namespace fascicle::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only printing the message can throw, and nothing could report that
int main(int count, char** words) {
  const auto [status, problem] = fascicle::cli::run_program(count, words);
  return fascicle::cli::ranks().finish(status, problem);
}
