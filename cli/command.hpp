// A command is a table of its options and a function. To add one, declare it at the end and list it in main.cpp.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "cli/arguments.hpp"

namespace fascicle::cli {

struct Option {
  [[nodiscard]] bool is_positional() const { return !name.starts_with('-'); }
  [[nodiscard]] bool is_flag() const { return value.empty() && !is_positional(); }

  std::string name;   ///< "--epochs", or "MODEL" for a positional argument; other spellings may follow after commas
  std::string value;  ///< as --help shows it; empty for a flag. Lower-case words between bars are the only choices.
  std::string help;   ///< ends with the default in brackets, if that is no `fallback`
  std::string fallback{};
  bool required = false;
  std::string heading = "Options";
};
using Options = std::vector<Option>;

[[nodiscard]] Options joined(std::initializer_list<Options> lists);
/// The same options, which --help shows under this heading.
[[nodiscard]] Options under(const std::string& heading, Options options);

struct Command {
  std::string name;
  std::string summary;
  std::string example;  ///< the words after "fascicle"
  Options options;      ///< main.cpp adds `common_options()`
  void (*run)(const Arguments&);
  bool splits = false;  ///< over MPI's ranks; otherwise rank 0 runs it alone
};

/// "fascicle train MODEL [DATA] -o FILE".
[[nodiscard]] std::string usage_of(const Command& command);
[[nodiscard]] std::string help_for(const Command& command);
[[nodiscard]] std::string help_for(const std::vector<Command>& commands);

Command devices_command();
Command plan_command();
Command fit_command();
Command run_command();
Command train_command();
Command test_command();
Command convert_command();
Command faults_command();
Command digits_command();
Command jobs_command();
Command bench_command();
Command rollout_command();
Command evolve_command();

}  // namespace fascicle::cli
