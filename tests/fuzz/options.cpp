// A parser may refuse its text with a UsageError. What it accepts must be something that the command can rely on.
#include "tests/fuzz/options.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

#include "cli/mpi/launcher.hpp"
#include "cli/option_values.hpp"

namespace fascicle {
namespace {

using cli::Arguments;
using Parser = bool (*)(const Arguments&);

bool is_amount(double value) { return value >= 0 && std::isfinite(float(value)); }

const std::map<std::string, Parser> parsers{
    {"--activation",
     [](const Arguments& given) {
       return std::ranges::all_of(cli::read_activations(given, "--activation"), [](const Activation& one) {
         return std::ranges::all_of(one.parameters, [&](const auto& named) { return std::isfinite(one[named.first]); });
       });
     }},
    {"--batch", [](const Arguments& given) { return cli::read_batch(given) > 0; }},
    {"--device", [](const Arguments& given) { return !cli::read_device(given).empty(); }},
    {"--hidden", [](const Arguments& given) { return std::ranges::count(cli::read_hidden(given), 0U) == 0; }},
    {"--init", [](const Arguments& given) { return cli::read_init(given)[0] <= cli::read_init(given)[1]; }},
    {"--instances", [](const Arguments& given) { return given.count("--instances") > 0; }},
    {"--kind", [](const Arguments& given) { return std::isfinite(cli::read_fault_kind(given).value.value_or(0)); }},
    {"--loss", [](const Arguments& given) { return cli::read_loss(given).second < 1; }},
    {"--patch", [](const Arguments& given) { return cli::read_patch(given)[0] * cli::read_patch(given)[1] % 2 == 1; }},
    {"--pick", [](const Arguments& given) { return cli::read_pick(given, 5, 2).value_or(0) < 5; }},
    {"--rate", [](const Arguments& given) { return std::isfinite(cli::read_setting(given, "--rate").at(1, 3)); }},
    {"--rebalance", [](const Arguments& given) { return cli::read_rebalance(given) < 1; }},
    {"--set",
     [](const Arguments& given) {
       return std::ranges::all_of(cli::read_constants(given),
                                  [](const auto& named) { return std::isfinite(named.second); });
     }},
    {"--split", [](const Arguments& given) { return std::ranges::all_of(cli::read_split(given), is_amount); }},
    {"--threshold", [](const Arguments& given) { return cli::read_threshold(given) <= 1; }},
    {"--time", [](const Arguments& given) { return is_amount(given.number("--time")); }}};

}  // namespace

void as_options(const std::string& /*file*/, std::string_view bytes) {
  std::map<std::string, std::string> variables;  // and options, each a line of NAME=VALUE
  for (const std::string& line : cli::split(bytes, "\n"))
    variables[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
  for (const auto& [option, gives_sound_value] : parsers) {
    try {
      if (variables.contains(option) && !gives_sound_value({variables})) std::abort();
    } catch (const UsageError&) {
    }
  }
  const auto launch =
      cli::find_launch([&](const char* name) { return variables.contains(name) ? variables[name].c_str() : nullptr; });
  if (launch && launch->ranks == 1) std::abort();
}

}  // namespace fascicle
