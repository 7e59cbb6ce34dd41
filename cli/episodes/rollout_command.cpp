#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "cli/destinations.hpp"
#include "cli/episodes/episode_setup.hpp"
#include "cli/pick.hpp"

namespace fascicle::cli {
namespace {

constexpr std::size_t usual_episodes = 100;

/// A header, if the table has one, must have the names of the state.
Data read_starts(const Arguments& arguments, const Environment& environment) {
  if (!arguments.has("--starts")) return {};
  DataReader reader(arguments.text("--starts"),
                    {.inputs_only = true, .columns = {.inputs = environment.state_names()}});
  Data starts = reader.read();
  for (const std::string& remark : reader.info().remarks) warn(remark);
  return starts;
}

Model picked(const Arguments& arguments, Model model) {
  const Pick pick(arguments, model);
  if (model.instances == 1 || pick.kind == Pick::Kind::all) return model;
  make_concrete(arguments, model);
  return pick.kind == Pick::Kind::mean ? Model{mean_network(model)} : only_instance(model, pick.index);
}

void write_trajectories(const std::string& file, const Environment& environment, const Rollout& rollout,
                        bool numbers_instances) {
  std::vector<TableWriter::Column> columns{{"instance"}, {"episode"}, {"step"}};
  for (const std::string& name : trajectory_columns(environment)) columns.push_back({name});
  const std::size_t width = columns.size() - 3;
  const std::ptrdiff_t left_out = numbers_instances ? 0 : 1;
  TableWriter table(file, {columns.begin() + left_out, columns.end()});
  const std::size_t floats_each = rollout.trajectories.size() / rollout.lengths.size();
  for (std::size_t i = 0; i < rollout.lengths.size(); ++i) {
    const std::size_t instance = i / rollout.episodes;
    for (std::size_t step = 0; step < rollout.lengths[i]; ++step) {
      std::vector<float> row{float(instance), float(i % rollout.episodes), float(step)};
      std::ranges::copy(std::span(rollout.trajectories).subspan(i * floats_each + step * width, width),
                        std::back_inserter(row));
      table.write(std::span(row).subspan(left_out));
    }
  }
  table.commit();
}

template <typename Value>
std::vector<Value> of_instance(const std::vector<Value>& values, std::size_t instance, std::size_t episodes) {
  const std::span<const Value> own = std::span(values).subspan(instance * episodes, episodes);
  return {own.begin(), own.end()};
}

template <typename Value>
float mean_of(const std::vector<Value>& values) {
  return float(std::accumulate(values.begin(), values.end(), 0.0) / double(values.size()));
}

void print_returns(const Arguments& arguments, const Rollout& rollout, bool all, const Path& path) {
  Json json{{"episodes", rollout.episodes}};
  std::vector<std::vector<std::string>> table{{"instance", "mean return", "lowest", "highest", "mean length"}};
  for (std::size_t i = 0; i < rollout.returns.size() / rollout.episodes; ++i) {
    const std::vector<float> returns = of_instance(rollout.returns, i, rollout.episodes);
    const std::vector<std::uint32_t> lengths = of_instance(rollout.lengths, i, rollout.episodes);
    const auto add = [&](const char* key, const auto& value) { (all ? json[key][i] : json[key]) = value; };
    add("mean_return", mean_of(returns));
    add("returns", returns);
    add("lengths", lengths);
    table.push_back({fmt::to_string(i)});
    for (const float value : {mean_of(returns), std::ranges::min(returns), std::ranges::max(returns), mean_of(lengths)})
      table.back().push_back(fmt::format("{:.6g}", value));
  }
  if (const auto lost = std::ranges::count_if(rollout.returns, [](float value) { return !std::isfinite(value); }))
    warn(fmt::format("the return is not finite in {}", counted(lost, "episode")));
  if (arguments.flag("--json")) return print(json, path);
  if (arguments.text("-o") == "-") return;
  for (std::vector<std::string>& row : table) row.erase(row.begin(), row.begin() + (all ? 0 : 1));
  print_table(table);
  note(arguments, fmt::format("{}; {}", counted(rollout.episodes, "episode"), describe(path)));
}

void rollout(const Arguments& arguments) {
  auto [environment, model, steps] = open_episodes(arguments, formats::all_instances);
  prepare_destinations(arguments);
  warn_of_extension(arguments, "-o");
  if (!has_weights(model)) warn("the model has no weights, so random ones act; evolve gives it some");
  const Data starts = read_starts(arguments, environment);
  const std::size_t episodes = arguments.has("--episodes") ? arguments.count("--episodes")
                               : arguments.has("--starts") ? starts.rows()
                                                           : usual_episodes;
  model = picked(arguments, std::move(model));
  const BatchOptions placement = batch_options(arguments, links_for(model, double(episodes) * double(steps)));
  Batch batch = load(std::move(model), placement);
  const Rollout result = batch.rollout(environment, {.episodes = episodes,
                                                     .seed = placement.seed,
                                                     .steps = steps,
                                                     .starts = arguments.has("--starts") ? starts.input_view() : View(),
                                                     .trajectories = arguments.has("-o")});
  const bool all = arguments.text("--pick") == "all";
  if (arguments.has("-o")) write_trajectories(arguments.text("-o"), environment, result, all);
  print_returns(arguments, result, all, batch.path());
}

}  // namespace

Command rollout_command() {
  return {"rollout", "Let a network act in an environment, and show its returns",
          "rollout mlp:_,16,_ pendulum --episodes 10 -o trajectory.csv",
          joined({episode_options(),
                  {{"--episodes", "N", fmt::format("how many [one for each start, or {}]", usual_episodes)},
                   {"--starts", "FILE", "a table with the first state of each episode [what reset gives]"},
                   {"-o", "FILE", "write each step's state, actions and reward as CSV, .tsv or .npy"},
                   pick_option()}}),
          rollout};
}

}  // namespace fascicle::cli
