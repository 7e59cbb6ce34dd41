#include "cli/episodes/episode_setup.hpp"

#include <fmt/format.h>

#include "cli/option_values.hpp"
#include "cli/output.hpp"
#include "cli/setup.hpp"

namespace fascicle::cli {

Options environment_options() {
  return under("The environment",
               {{"--set", "NAME=VALUE", "change a constant at the top of the environment; it may be repeated [none]"},
                {"--steps", "N", "the longest episode [the environment's]"}});
}

Options episode_options() {
  const Option source{"ENVIRONMENT", "", fmt::format("a file, or one of {}", fmt::join(environments(), ", ")), "",
                      true};
  return joined({model_options(), under("The environment", {source}), environment_options()});
}

EpisodeSetup open_episodes(Arguments arguments, const formats::ChooseShard& choose) {
  Environment environment(arguments.text("ENVIRONMENT"), read_constants(arguments));
  const std::string form = formats::lower_case(arguments.text("MODEL"));
  if ((form.starts_with("mlp:") || form.starts_with("shortcut:")) &&
      read_activations(arguments, "--activation").size() <= 1) {
    arguments.given.emplace("--activation", "tanh");
    arguments.given.emplace("--output-activation", "linear");
  }
  Model model = open_model(arguments, {environment.observations(), environment.action_names().size()}, choose);
  const std::size_t steps = arguments.has("--steps") ? arguments.count("--steps") : environment.steps();
  return {std::move(environment), std::move(model), steps};
}

std::vector<std::string> trajectory_columns(const Environment& environment) {
  std::vector<std::string> names = environment.state_names();
  for (const std::string& action : environment.action_names()) names.push_back(action);
  names.emplace_back("reward");
  return names;
}

}  // namespace fascicle::cli
