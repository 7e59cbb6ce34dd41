// A command is a table of its options and a function. To add one, declare it at the end and list it in main.cpp.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "formats/table_writer.hpp"

namespace fascicle::cli {

using formats::OutputFile;
using formats::TableWriter;

/// A wrong command line, which ends with exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Option {
  std::string name;   ///< "--epochs", or "MODEL" for a positional argument; other spellings may follow after commas
  std::string value;  ///< as --help shows it; empty for a flag. Lower-case words between bars are the only choices.
  std::string help;
  std::string fallback{};
  bool required = false;
};
using Options = std::vector<Option>;

[[nodiscard]] Options joined(std::initializer_list<Options> lists);

/// What the user gave, by each option's first name. A value that is not of the kind asked for is a UsageError.
class Arguments {
 public:
  [[nodiscard]] bool has(const std::string& name) const { return given.contains(name); }
  /// The value given, or else the option's fallback, or else nothing.
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] bool flag(const std::string& name) const { return text(name) == "1"; }
  [[nodiscard]] std::size_t count(const std::string& name, std::size_t least = 1) const;
  [[nodiscard]] double number(const std::string& name) const;
  /// The parts of "a,b,c", and of "40/30/30" or "0.01..1".
  [[nodiscard]] std::vector<std::string> list(const std::string& name, std::string_view separator = ",") const;
  [[nodiscard]] std::vector<double> numbers(const std::string& name, std::string_view separator) const;

  /// Throws: `--epochs takes <expected>, not "x"`.
  [[noreturn]] void reject(const std::string& name, std::string_view expected) const;

  std::map<std::string, std::string> given;
  std::map<std::string, std::string> fallbacks;
};

[[nodiscard]] std::vector<std::string> split(std::string_view text, std::string_view separator);
/// NaN unless all of `text` is a finite number.
[[nodiscard]] double to_number(std::string_view text);

struct Command {
  std::string name;
  std::string summary;
  std::string example;  ///< the words after "fascicle"
  Options options;      ///< besides `common_options()`
  void (*run)(const Arguments&);
  bool splits = false;  ///< over MPI's ranks; otherwise rank 0 runs it alone
};

Command devices_command();
Command plan_command();
Command run_command();
Command train_command();
Command test_command();
Command convert_command();
Command faults_command();
Command digits_command();
Command jobs_command();
Command bench_command();

}  // namespace fascicle::cli
