// A rollout on the reference: each episode by itself, with the environment's text walked in float64.
#include <limits>

#include "engine/batch/batch_impl.hpp"
#include "engine/reference/interpreter.hpp"
#include "engine/reference/reference.hpp"

namespace fascicle::engine {
namespace {

using Doubles = std::vector<double>;

Doubles call_world(const World& world, const std::string& function, const Doubles& arguments, std::uint64_t seed,
                   World::Site site, int row) {
  const expr::Function& compiled = function == "reset" ? world.reset : function == "step" ? world.step : world.observe;
  const auto draw = [&](std::uint32_t within, std::size_t) -> double {
    const Draw how{.salt = compiled.salt_in_call(static_cast<int>(within), site)};
    return draw_element(how, static_cast<unsigned>(seed), static_cast<unsigned>(seed >> 32U), 0, 0, row, 0);
  };
  return reference::call_function(world.syntax, world.changes, function, arguments, draw);
}

}  // namespace

Rollout reference_rollout(const Batch& batch, const Episodes& episodes, const RolloutOptions& options) {
  if (options.starts.memory != Memory::host) fail("the reference takes only arrays on the host");
  const World& world = *episodes.world;
  const std::ptrdiff_t states = world.states();
  Rollout result{.episodes = static_cast<std::size_t>(episodes.count)};
  for (std::size_t instance = 0; instance < batch.instances(); ++instance) {
    Reference policy(batch.network(), batch.options().seed, instance);
    const std::vector<float> row = batch.parameters(instance);
    const Doubles parameters(row.begin(), row.end());
    for (int episode = 0; episode < episodes.count; ++episode) {
      const float* const given = options.starts.data;
      Doubles state = given == nullptr ? call_world(world, "reset", {}, options.seed, World::reset_site, episode)
                                       : Doubles(given + episode * states, given + (episode + 1) * states);
      Doubles memory(policy.state_size());
      const int first_row = episode * episodes.steps;
      Doubles seen = call_world(world, "observe", state, options.seed, World::first_observe_site, first_row);
      double total = 0;
      int time = 0;
      for (bool ended = false; !ended && time < episodes.steps; ++time) {
        policy.draw_as(static_cast<int>(instance), first_row + time);
        Doubles arguments = state;
        std::ranges::copy(policy.run(parameters, std::vector<float>(seen.begin(), seen.end()), memory),
                          std::back_inserter(arguments));
        state = call_world(world, "step", arguments, options.seed, World::step_site, first_row + time);
        ended = state[states + 1] != 0;
        total += arguments.emplace_back(state[states]);
        state.resize(states);
        seen = call_world(world, "observe", state, options.seed, World::next_observe_site, first_row + time);
        if (options.trajectories)
          result.trajectories.insert(result.trajectories.end(), arguments.begin(), arguments.end());
      }
      result.returns.push_back(static_cast<float>(total));
      result.lengths.push_back(time);
      result.final_states.insert(result.final_states.end(), state.begin(), state.end());
      const std::size_t unused = options.trajectories ? (episodes.steps - time) * (states + world.actions() + 1) : 0;
      result.trajectories.insert(result.trajectories.end(), unused, std::numeric_limits<float>::quiet_NaN());
    }
  }
  return result;
}

}  // namespace fascicle::engine
