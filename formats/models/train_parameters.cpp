// One `Name:value` a line, in any letter case and spacing.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "fascicle/files.hpp"
#include "formats/io/input_file.hpp"
#include "formats/io/text.hpp"

namespace fascicle {
namespace {

using formats::quote;

enum class Range : std::uint8_t { any, from_zero, whole, whole_from_one };

struct Parameter {
  std::string_view name;
  double value;
  Range range = Range::any;
  std::string_view trainer{};  // the only one that it is for
  std::string_view setting{};
  bool given = false;
};

using Parameters = std::array<Parameter, 11>;

constexpr Parameters defaults{{
    {"Population size", 64, Range::whole_from_one, "pso"},
    {"omega", 0.72984, Range::any, "pso", "omega"},
    {"phiP", 1.49618, Range::any, "pso", "phi_p"},
    {"phiG", 1.49618, Range::any, "pso", "phi_g"},
    {"Learning rate", 0.02, Range::from_zero, "backprop", "rate"},
    {"Lower limit", -1},
    {"Upper limit", 1},
    {"Strip length", 10, Range::whole_from_one},
    {"Iterations", 0, Range::whole},
    {"Time", 60, Range::from_zero},
    {"MSE", 0, Range::from_zero},
}};

Parameters read_parameters(formats::InputFile& file) {
  Parameters parameters = defaults;
  const std::string text = file.text();
  for (const auto [number, line] : formats::lines_of(text)) {
    const std::vector<std::string_view> parts = formats::split_at(line, ':');
    if (parts.size() != 2) file.fail(number, "expected Name:value, but found " + quote(line));
    auto* const parameter = std::ranges::find(parameters, formats::squeezed(parts[0]),
                                              [](const Parameter& p) { return formats::squeezed(p.name); });
    if (parameter == parameters.end()) {
      file.fail(number, fmt::format("unknown name {}; the names are {}", quote(parts[0]),
                                    fmt::join(defaults | std::views::transform(&Parameter::name), ", ")));
    }
    if (std::exchange(parameter->given, true)) file.fail(number, quote(parts[0]) + " comes twice");
    parameter->value = parameter->range >= Range::whole ? double(file.count(number, parts[1], parameter->name))
                                                        : double(file.number(number, parts[1]));
    const double least = parameter->range == Range::whole_from_one ? 1 : 0;
    if (parameter->range != Range::any && parameter->value < least) {
      file.fail(number, fmt::format("{} is at least {}, not {}", parameter->name, least, quote(parts[1])));
    }
  }
  return parameters;
}

std::string implied_trainer(const Parameters& parameters, const formats::InputFile& file) {
  std::string_view trainer;
  for (const Parameter& parameter : parameters) {
    if (!parameter.given || parameter.trainer.empty()) continue;
    if (!trainer.empty() && trainer != parameter.trainer)
      file.fail("has settings for pso and for backprop; give --trainer");
    trainer = parameter.trainer;
  }
  return trainer.empty() ? "rprop" : std::string(trainer);
}

}  // namespace

TrainOptions read_train_options(const std::filesystem::path& file, const std::string& trainer) {
  formats::InputFile input(file);
  const Parameters parameters = read_parameters(input);
  const auto value = [&](std::string_view name) {
    return std::ranges::find(parameters, name, &Parameter::name)->value;
  };
  const auto count = [&](std::string_view name) { return std::size_t(std::min(value(name), double(INT32_MAX))); };

  TrainOptions options{.trainer = trainer.empty() ? implied_trainer(parameters, input) : trainer};
  for (const Parameter& parameter : parameters) {
    if (parameter.trainer == options.trainer && !parameter.setting.empty()) {
      options.settings[std::string(parameter.setting)] = parameter.value;
    }
  }
  options.particles = count("Population size");
  options.init = {float(value("Lower limit")), float(value("Upper limit"))};
  if (value("Lower limit") > value("Upper limit")) input.fail("its Lower limit is above its Upper limit");
  options.check_every = count("Strip length");
  options.epochs = count("Iterations") == 0 ? INT32_MAX : count("Iterations");
  options.time = value("Time");
  options.goal = value("MSE");
  return options;
}

}  // namespace fascicle
