// Compiles an environment's text, and checks that its functions fit each other.
#include "engine/network/world.hpp"

#include <array>
#include <cmath>
#include <ranges>
#include <utility>

namespace fascicle {
namespace engine {
namespace {

std::string values_counted(std::size_t count) { return fmt::format("{} value{}", count, count == 1 ? "" : "s"); }

void check_counts(const World& world) {
  const std::size_t states = world.reset.results.size();
  const std::string state = fmt::format("reset gives a state of {}", values_counted(states));
  if (!world.reset.parameters.empty()) expr::fail_at(world.reset.at, "reset must take no arguments");
  if (const std::size_t taken = world.observe.parameters.size(); taken != states)
    expr::fail_at(world.observe.at, "{}, but observe takes {}", state, taken);
  if (const std::size_t taken = world.step.parameters.size(); taken <= states)
    expr::fail_at(world.step.at, "{}, so step must take those and at least one action, but it takes {}", state, taken);
  if (const std::size_t given = world.step.results.size(); given != states + 2) {
    expr::fail_at(world.step.at,
                  "{}, so step must give {}: the new state, the reward, and whether the episode ended. It gives {}",
                  state, states + 2, given);
  }
}

}  // namespace

World::World(std::string source, const expr::Constants& changes)
    : text(std::move(source)), syntax(expr::parse(text)), changes(changes) {
  static const std::array<std::string, 3> names{"reset", "observe", "step"};
  expr::Module module = expr::inline_module(syntax, names, changes);
  for (const std::string& name : names) {
    if (!module.functions.contains(name))
      fail("it has no function \"{}\"; an environment defines reset, observe and step", name);
  }
  reset = std::move(module.functions["reset"]);
  observe = std::move(module.functions["observe"]);
  step = std::move(module.functions["step"]);
  check_counts(*this);

  constants = std::move(module.constants);
  if (!constants.contains("steps")) fail("it must set the length of its longest episode, as in steps = 200");
  for (const auto& [name, value] : changes) {
    if (!constants.contains(name))
      refuse("it has no constant \"{}\"; it has {}", name, fmt::join(constants | std::views::keys, ", "));
  }
  const double longest = constants["steps"];
  if (!(longest >= 1 && longest <= max_steps) || longest != std::floor(longest))
    fail("steps is {}, but must be a whole number from 1 to {}", longest, max_steps);
  steps = static_cast<int>(longest);
}

void World::require_fit(std::size_t inputs, std::size_t outputs) const {
  if (std::cmp_equal(inputs, observations()) && std::cmp_equal(outputs, actions())) return;
  fail(
      "the environment needs a network with {} inputs, for what observe gives, and {} outputs, for {}; this one has {} "
      "and {}",
      observations(), actions(), fmt::join(step.parameters | std::views::drop(states()), ", "), inputs, outputs);
}

}  // namespace engine

const std::string& Environment::text() const { return world_->text; }

const std::map<std::string, double>& Environment::constants() const { return world_->constants; }

std::size_t Environment::steps() const { return world_->steps; }

std::vector<std::string> Environment::state_names() const {
  return {world_->step.parameters.begin(), world_->step.parameters.begin() + world_->states()};
}

std::vector<std::string> Environment::action_names() const {
  return {world_->step.parameters.begin() + world_->states(), world_->step.parameters.end()};
}

std::size_t Environment::observations() const { return world_->observations(); }

}  // namespace fascicle
