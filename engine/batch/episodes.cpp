#include "engine/batch/episodes.hpp"

#include <algorithm>
#include <limits>
#include <mutex>

#include "engine/batch/device_batch.hpp"
#include "engine/runtime/host_memory.hpp"

namespace fascicle::engine {
namespace {

std::size_t episode_count(const World& world, const RolloutOptions& options) {
  if (options.starts.data == nullptr) return std::max<std::size_t>(options.episodes, 1);
  const Shape& shape = options.starts.shape;
  const std::size_t states = world.states();
  if (shape.count() == 0 || shape.rank() > 2 || (shape.rank() == 2 ? shape[1] != states : shape.count() % states != 0))
    fail("the starts must be [episodes, {}], but are {}", states, to_string(shape));
  if (options.episodes != 0 && options.episodes != shape.count() / states)
    fail("there are {} starts for {} episodes", shape.count() / states, options.episodes);
  return shape.count() / states;
}

Rollout download_results(Backend& backend, Address record, std::size_t instances, const Episodes& episodes) {
  const std::size_t count = instances * episodes.count;
  // All memory is touched before the first download, while a GPU is still running the episodes.
  Rollout result{.episodes = static_cast<std::size_t>(episodes.count),
                 .returns = std::vector<float>(count),
                 .lengths = std::vector<std::uint32_t>(count),
                 .final_states = std::vector<float>(count * episodes.world->states())};
  backend.download(record, count, result.returns);
  std::ranges::transform(result.returns, result.lengths.begin(), [](float steps) { return static_cast<int>(steps); });
  backend.download(record, 0, result.returns);
  backend.download(record, 2 * count, result.final_states);
  return result;
}

}  // namespace

Episodes::Episodes(std::shared_ptr<const World> given, const RolloutOptions& options)
    : world(std::move(given)), record(options.trajectories ? EpisodeRecord::trajectories : EpisodeRecord::results) {
  const std::size_t episodes = episode_count(*world, options);
  const std::size_t longest = options.steps > 0 ? options.steps : world->steps;
  constexpr std::size_t max_rows = 1U << 30U;
  if (longest > World::max_steps || episodes > max_rows / longest) {
    refuse("{} episodes of {} steps are too many: an episode may have {} steps, and those of an instance {} in all",
           episodes, longest, World::max_steps, max_rows);
  }
  count = static_cast<int>(episodes);
  steps = static_cast<int>(longest);
}

PassArgs Episodes::pass_args() const {
  PassArgs args = make_pass_args({{count * steps}, {}}, 0, 1, true, steps);
  args.stored_columns = record == EpisodeRecord::trajectories ? record_width(*world, record) : 0;
  return args;
}

std::size_t Episodes::record_floats() const {
  return std::size_t{1} * count * (record == EpisodeRecord::trajectories ? steps : 1) * record_width(*world, record);
}

PassOp episodes_op(const DeviceBatch& batch, const Episodes& episodes, Address scalars) {
  PassArgs args = episodes.pass_args();
  args.weights = batch.weights.layout();
  args.first_instance = batch.global_index(0);
  args.scalars = scalars != nullptr ? 1 : 0;
  return batch.pass_op(episode_pass(batch.plan, *episodes.world, episodes.record), args,
                       {.vectors = {batch.weights.address()}, .scalars = scalars});
}

EpisodeStarts::EpisodeStarts(Backend& backend, const Episodes& episodes) : backend_(backend) {
  const World& world = *episodes.world;
  const int appended = episodes.record == EpisodeRecord::normalised_fitness ? 2 * world.observations() : 0;
  const int width = world.states() + appended;
  require_memory(backend, 1.0 * episodes.count * width, "the starts of the episodes");
  appended_ = backend.allocate(round_up(appended + 1, 64));
  rows_ = backend.allocate(std::size_t{1} * episodes.count * width);

  PassArgs args = make_pass_args({{episodes.count}, {}}, 0, width, false);
  args.weights = {.instances = 1, .length = appended, .interleave = 1};
  // It runs too seldom to be worth compiling a kernel.
  const ScheduleRequest requested{.schedule = ScheduleRequest::Schedule::unfused, .threads = 1};
  task_ = prepare(
      backend, {place_pass(backend, reset_pass(world, appended), args, 1, requested, {.vectors = {appended_.get()}})});
}

Call EpisodeStarts::draw(Launcher& launcher, std::uint64_t seed, int epoch, Address outputs) const {
  launcher.launch(task_, {.outputs = rows_.get(), .epoch = epoch, .seed = seed});
  return {.inputs = rows_.get(), .outputs = outputs, .epoch = epoch, .seed = seed};
}

Rollout Rollouts::run(Launcher& launcher, int instances, const Episodes& episodes, const RolloutOptions& options,
                      const std::function<Prepared()>& prepare, Path& path) {
  const std::scoped_lock lock(*launcher.stream_order);
  Backend& backend = launcher.backend;
  const double wanted = 1.0 * instances * static_cast<double>(episodes.record_floats());
  require_memory(backend, wanted, "the record of the episodes");
  require_host_memory(wanted, "the record of the episodes");
  const std::size_t floats = instances * episodes.record_floats();
  if (floats != record_floats_) record_ = backend.allocate(floats);
  record_floats_ = floats;

  auto found = kept_.find(episodes);
  if (found == kept_.end()) {
    constexpr std::size_t max_kept = 4;
    if (kept_.size() == max_kept) clear();
    found = kept_.emplace(episodes, Kept{prepare(), EpisodeStarts(backend, episodes)}).first;
  }
  const auto& [prepared, starts] = found->second;
  path = prepared.path;
  launcher.launch(
      prepared.task,
      options.starts.data == nullptr
          ? starts.draw(launcher, options.seed, 0, record_.get())
          : Call{.inputs = given_starts_.in(backend, options.starts), .outputs = record_.get(), .seed = options.seed});
  if (episodes.record == EpisodeRecord::results) return download_results(backend, record_.get(), instances, episodes);
  std::vector<float> rows(floats);
  backend.download(record_.get(), 0, rows);
  return from_trajectories(episodes, rows);
}

Rollout from_trajectories(const Episodes& episodes, std::span<const float> rows) {
  const std::size_t width = record_width(*episodes.world, EpisodeRecord::trajectories);
  const std::size_t totals = record_width(*episodes.world, EpisodeRecord::results);
  const std::size_t steps = episodes.steps;
  Rollout result{.episodes = static_cast<std::size_t>(episodes.count)};
  result.trajectories.assign(rows.size() / width * (width - totals), std::numeric_limits<float>::quiet_NaN());
  for (std::size_t first = 0; first < rows.size() / width; first += steps) {
    const std::span<const float> last = rows.subspan((first + steps - 1) * width, totals);
    result.returns.push_back(last[0]);
    result.lengths.push_back(static_cast<std::uint32_t>(last[1]));
    result.final_states.insert(result.final_states.end(), last.begin() + 2, last.end());
    for (std::size_t row = first; row < first + result.lengths.back(); ++row)
      std::ranges::copy(rows.subspan(row * width + totals, width - totals),
                        &result.trajectories[row * (width - totals)]);
  }
  return result;
}

}  // namespace fascicle::engine
