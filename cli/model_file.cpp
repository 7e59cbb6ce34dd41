#include "cli/model_file.hpp"

#include <fmt/format.h>

#include "cli/output.hpp"
#include "cli/train/train_options.hpp"

namespace fascicle::cli {
namespace {

void add_training(const TrainOptions& options, Arguments& arguments) {
  arguments.given.emplace("--epochs", fmt::to_string(options.epochs));
  if (options.trainer.empty()) return;
  arguments.given.emplace("--trainer", options.trainer);
  if (arguments.text("--trainer") != options.trainer) return;  // the settings are not this trainer's
  for (const auto& [name, setting] : options.settings) {
    arguments.given.emplace(option_for(name), fmt::to_string(float(setting.values[0])));
  }
}

}  // namespace

Arguments with_model_defaults(Arguments arguments) {
  const Model model = has_extension(arguments.text("MODEL"), ".ann") ? read_model(arguments.text("MODEL")) : Model{};
  const bool trains = arguments.fallbacks.contains("--epochs");
  if (trains && model.options && !arguments.has("--params")) add_training(*model.options, arguments);

  const std::string data = arguments.fallbacks.contains("INPUTS") ? "INPUTS" : "DATA";
  if (arguments.has(data)) return arguments;
  const bool tests = !trains && !model.test_file.empty();
  const std::filesystem::path& file = tests ? model.test_file : model.train_file;
  if (file.empty()) {
    throw UsageError(fmt::format("{} is required, unless MODEL is a .ann file with a {}", data,
                                 trains ? "train_file" : "test_file"));
  }
  arguments.given[data] = file.string();
  note(arguments, fmt::format("reading the model's {}, {}", tests ? "test_file" : "train_file", file.string()));
  return arguments;
}

}  // namespace fascicle::cli
