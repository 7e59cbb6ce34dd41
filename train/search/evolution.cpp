// A generation is ask, a rollout and tell, all queued on the device. Only a check waits: it tests the search's centre,
// and renews the normalisation from what the candidates have observed since the last one.
//
// Under MPI each part runs the same whole search, and evaluates only its own share of the candidates.

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <optional>

#include "engine/batch/batch_impl.hpp"
#include "engine/runtime/clock.hpp"
#include "engine/runtime/scope.hpp"
#include "fascicle/evolve.hpp"
#include "fascicle/search.hpp"
#include "train/saved_state.hpp"
#include "train/search/fitness_pass.hpp"
#include "train/search/observation_moments.hpp"

namespace fascicle {

using namespace engine;
using namespace training;

namespace {

using OnCheck = std::function<bool(const EvolveResult&)>;

// The epochs of the episodes' random numbers. Each generation has one of its own, after these.
enum : std::uint8_t { test_epoch, fresh_epoch, calibration_epoch, first_generation_epoch };

EvolveOptions checked_options(EvolveOptions options) {
  if (options.episodes == 0 || options.test_episodes == 0 || options.check_every == 0)
    refuse("episodes, test_episodes and check_every must each be at least 1");
  if (!(options.time >= 0)) refuse("the time must not be negative");
  if (options.goal && std::isnan(*options.goal)) refuse("the goal must be a number");
  return options;
}

std::optional<Batch> whole_job(const Batch& batch, const DeviceBatch& own) {
  if (own.part.whole == batch.instances()) return std::nullopt;
  if (!own.part.join) fail("a part of a job can evolve only if it can join the other parts");
  const std::vector<float> parameters = own.joined(batch.parameters());
  BatchOptions options = batch.options();
  options.instances = own.part.whole;
  options.part = {};
  options.parameters = parameters;
  Batch whole(batch.network(), options);
  whole.set_best(batch.best());
  BatchInternals::of(whole).untouched = BatchInternals::of(batch).untouched;
  return whole;
}

Batch one_without_own_faults(const Batch& batch) {
  Network network = batch.network();
  std::erase_if(network.faults, [](const Fault& fault) { return fault.instance.has_value(); });
  const BatchOptions& given = batch.options();
  return Batch(std::move(network), {.seed = given.seed,
                                    .device = given.device,
                                    .schedule = given.schedule,
                                    .threads = given.threads,
                                    .precision = given.precision});
}

bool is_untrained(const Batch& batch) {
  const auto has_weights = [](const Links& links) { return !links.weights.empty(); };
  return BatchInternals::of(batch).untouched && batch.network().input_scaling.empty() &&
         std::ranges::none_of(batch.network().links, has_weights);
}

/// A return has wide local optima, in which es with its usual settings gets stuck. So here it is the
/// separable natural evolution strategy (Schaul, Glasmachers and Schmidhuber, 2011). A new network starts with a wide
/// search, whose deviations adapt twice as fast as in that paper. A large one needs longer steps of the centre, from
/// smaller deviations.
SearchOptions search_options(const EvolveOptions& options, const Batch& batch) {
  SearchOptions search{.trainer = options.trainer, .settings = options.settings};
  const auto n = std::max(static_cast<double>(std::ranges::count(batch.network().free_parameters(), true)), 1.0);
  const double rate = options.trainer == "es" ? std::clamp(std::sqrt(n) / 20, 1.0, 3.0) : 1;
  if (options.trainer == "es")
    search.settings.insert({{"selective", 1}, {"rate", rate}, {"adaptation", (3 + std::log(n)) / (5 * std::sqrt(n))}});
  if (options.trainer != "pso" && is_untrained(batch))
    search.settings.emplace("deviation", std::clamp(20 / std::sqrt(n) / rate, 0.1, 2.0));
  return search;
}

float mean_of_finite(std::span<const float> values) {
  double sum = 0;
  double count = 0;
  for (const float value : values) {
    sum += std::isfinite(value) ? value : 0;
    count += std::isfinite(value) ? 1 : 0;
  }
  return static_cast<float>(sum / count);
}

}  // namespace

class Evolution::Impl {
 public:
  Impl(Batch& batch, Environment environment, EvolveOptions options);

  EvolveResult run(const OnCheck& on_check);
  [[nodiscard]] Network best() const;
  [[nodiscard]] TrainerState state() const;
  void restore(const TrainerState& state);

 private:
  /// All that a check changes.
  struct Progress {
    EvolveResult result;
    ObservationMoments moments;
    std::vector<float> best_parameters{};
    std::vector<float> best_normalisation{};
  };

  void prepare(bool normalises);
  [[nodiscard]] std::vector<float> normalisation() const;
  void calibrate();
  /// Puts the search's next candidates in the batch, and queues their episodes.
  void evaluate(int epoch);
  void generation();
  [[nodiscard]] float test(std::span<const float> parameters, std::span<const float> normalisation, int epoch);
  /// Adds the candidates' record to the moments and the steps.
  void add_record(Progress& progress) const;
  void start_record();
  [[nodiscard]] Progress checked();
  [[nodiscard]] std::string reason_to_stop(const EvolveResult& result) const;
  EvolveResult run_to_a_stop(const OnCheck& on_check, Clock::time_point start);
  [[nodiscard]] const Progress& last_check() const { return latest_ ? *latest_ : progress_; }
  void leave_best_in_batch();

  Batch& batch_;
  Environment environment_;
  EvolveOptions options_;
  BatchInternals::Impl& own_;
  std::optional<Batch> whole_;  // every candidate of the job, if the batch is a part
  Search search_;
  Batch tested_;
  bool normalises_ = false;
  std::optional<FitnessPass> candidates_;
  std::optional<FitnessPass> test_;
  Progress progress_;               // at the last check that was due
  std::optional<Progress> latest_;  // at a later one, which only the limit on the generations brought about
  std::vector<float> fitness_;      // of all candidates in the generation before the last check
};

Evolution::Impl::Impl(Batch& batch, Environment environment, EvolveOptions options)
    : batch_(batch),
      environment_(std::move(environment)),
      options_(checked_options(std::move(options))),
      own_(BatchInternals::of(batch)),
      whole_(whole_job(batch, own_)),
      search_(whole_ ? *whole_ : batch, Direction::maximize, search_options(options_, batch)),
      tested_(one_without_own_faults(batch)),
      progress_{.result = {}, .moments = ObservationMoments(own_.plan.inputs), .best_parameters = search_.centre()},
      fitness_(own_.part.whole) {
  World::of(environment_)->require_fit(own_.plan.inputs, own_.plan.outputs.size());
  prepare(options_.normalise && is_untrained(batch));
  progress_.result.mean_return = std::numeric_limits<float>::quiet_NaN();
  progress_.best_normalisation = normalisation();
}

void Evolution::Impl::prepare(bool normalises) {
  normalises_ = normalises;
  const auto emplace = [&](std::optional<FitnessPass>& pass, DeviceBatch& of, std::size_t count) {
    Episodes episodes(World::of(environment_), {.episodes = count, .steps = options_.steps});
    episodes.record = normalises ? EpisodeRecord::normalised_fitness : EpisodeRecord::fitness;
    const std::scoped_lock lock(*of.stream_order);
    pass.emplace(of, episodes);
  };
  emplace(candidates_, own_, options_.episodes);
  emplace(test_, BatchInternals::of(tested_), options_.test_episodes);
}

std::vector<float> Evolution::Impl::normalisation() const {
  return normalises_ ? progress_.moments.normalisation() : std::vector<float>();
}

void Evolution::Impl::evaluate(int epoch) {
  poll();
  const Batch& asked = search_.ask();
  if (whole_) {
    const std::size_t width = own_.plan.summary.parameters;
    const std::vector<float> rows = asked.parameters();
    batch_.set_parameters(std::span(rows).subspan(own_.part.first * width, batch_.instances() * width));
  }
  candidates_->launch(own_.seed, epoch);
  own_.path = candidates_->path;
}

void Evolution::Impl::generation() {
  constexpr std::size_t period = (1U << 24U) - first_generation_epoch;  // of the epoch in Philox's counter
  evaluate(first_generation_epoch + static_cast<int>(search_.generations() % period));
  if (!whole_) return search_.tell(candidates_->fitness());
  search_.tell(View(own_.joined(candidates_->downloaded_fitness())));
}

// The first round only finds the observations' rough scale, at which float32 can add up their squares.
void Evolution::Impl::calibrate() {
  for (int round = 0; round < (normalises_ ? 2 : 1); ++round) {
    start_record();
    evaluate(calibration_epoch);
    Progress measured{{}, ObservationMoments(own_.plan.inputs)};
    add_record(measured);
    progress_.moments = measured.moments;
  }
  start_record();
}

void Evolution::Impl::start_record() {
  candidates_->set_normalisation(normalisation());
  candidates_->set_record(std::vector<float>(batch_.instances() * candidates_->episodes.record_floats()));
}

void Evolution::Impl::add_record(Progress& progress) const {
  const std::vector<float> record = own_.joined(candidates_->record());
  const std::vector<float> used = normalisation();
  const std::size_t width = 1 + used.size();
  for (std::size_t first = 0; first < record.size(); first += width) {
    const std::span<const float> row = std::span(record).subspan(first, width);
    progress.result.steps += static_cast<std::size_t>(row[0]);
    if (normalises_ && std::ranges::all_of(row, [](float sum) { return std::isfinite(sum); }))
      progress.moments.add(row, used);
  }
}

float Evolution::Impl::test(std::span<const float> parameters, std::span<const float> normalisation, int epoch) {
  tested_.set_parameters(parameters);
  test_->set_normalisation(normalisation);
  test_->launch(own_.seed, epoch);
  // The parts' devices may round differently, and all must make the same decisions.
  return own_.joined(test_->downloaded_fitness()).front() * static_cast<float>(test_->episodes.steps);
}

Evolution::Impl::Progress Evolution::Impl::checked() {
  Progress now = progress_;
  EvolveResult& result = now.result;
  const std::vector<float> centre = search_.centre();
  const float tested = test(centre, normalisation(), test_epoch);
  // In a tie the later network wins, because more generations have made it robust.
  if (tested >= result.mean_return || std::isnan(result.mean_return)) {
    result.mean_return = tested;
    now.best_parameters = centre;
    now.best_normalisation = normalisation();
  }
  add_record(now);
  result.generations = search_.generations();
  result.checks.push_back(result.generations);
  result.test_returns.push_back(tested);
  result.population_returns.push_back(mean_of_finite(fitness_) * static_cast<float>(candidates_->episodes.steps));
  return now;
}

std::string Evolution::Impl::reason_to_stop(const EvolveResult& result) const {
  if (options_.goal && result.mean_return >= *options_.goal) return "goal";
  const bool hopeless = std::isnan(result.mean_return) && std::isnan(result.population_returns.back());
  if (hopeless && result.generations > 0) return "diverged";
  if (result.generations >= options_.generations) return "generations";
  return options_.time > 0 && own_.anywhere(result.seconds >= options_.time) ? "time" : "";
}

EvolveResult Evolution::Impl::run_to_a_stop(const OnCheck& on_check, Clock::time_point start) {
  EvolveResult result;
  while (result.stopped.empty()) {
    const std::size_t before = search_.generations();
    const bool first = progress_.result.checks.empty();
    if (first) calibrate();
    // A restored evolution may be at a limit already.
    const bool goes_on = !first && reason_to_stop(progress_.result).empty();
    const std::size_t due = (before / options_.check_every + 1) * options_.check_every;
    while (goes_on && search_.generations() < std::min(due, options_.generations)) generation();
    if (first || search_.generations() > before) fitness_ = own_.joined(candidates_->downloaded_fitness());

    // A check out of turn leaves no trace, so that going on from it gives the bits of an unbroken run.
    latest_.reset();
    if (first || search_.generations() == due) {
      progress_ = checked();
      start_record();
    } else if (search_.generations() > progress_.result.generations) {
      latest_ = checked();
    }
    result = last_check().result;
    result.seconds = seconds_since(start);
    result.stopped = reason_to_stop(result);
    if (own_.anywhere(on_check && !on_check(result)) && result.stopped.empty()) result.stopped = "interrupted";
  }
  return result;
}

void Evolution::Impl::leave_best_in_batch() {
  if (normalises_) own_.set_input_scaling(as_scaling(last_check().best_normalisation));
  if (own_.part.first == 0) batch_.set_parameters(0, last_check().best_parameters);
  batch_.set_best(0);
}

EvolveResult Evolution::Impl::run(const OnCheck& on_check) {
  const Clock::time_point start = Clock::now();
  EvolveResult result;
  try {
    result = run_to_a_stop(on_check, start);
  } catch (...) {  // such as Python's Ctrl-C; the candidates' weights mean nothing without their normalisation
    leave_best_in_batch();
    throw;
  }
  result.mean_return = test(last_check().best_parameters, last_check().best_normalisation, fresh_epoch);
  if (!std::isfinite(result.mean_return) && result.stopped != "diverged")
    warn("the best network's return is not finite in some episodes, so neither is its mean; check the reward");
  leave_best_in_batch();
  result.seconds = seconds_since(start);
  return result;
}

Network Evolution::Impl::best() const {
  const Progress& last = last_check();
  Network network = tested_.network().with_parameters(last.best_parameters);
  if (normalises_) network.input_scaling = as_scaling(last.best_normalisation);
  return network;
}

TrainerState Evolution::Impl::state() const {
  TrainerState state = search_.state();
  const EvolveResult& result = progress_.result;
  state.arrays.insert({{"evolution.record", own_.joined(candidates_->record())},
                       {"evolution.fitness", fitness_},
                       {"evolution.parameters", progress_.best_parameters},
                       {"evolution.normalisation", progress_.best_normalisation},
                       {"evolution.mean_return", {result.mean_return}},
                       {"evolution.test_returns", result.test_returns},
                       {"evolution.population_returns", result.population_returns}});
  save_wide<double>(state, "evolution.moments", progress_.moments.totals);
  save_wide<std::size_t>(state, "evolution.checks", result.checks);
  save_wide<std::size_t>(state, "evolution.steps", {&result.steps, 1});
  return state;
}

void Evolution::Impl::restore(const TrainerState& state) {
  if (!state.arrays.contains("evolution.normalisation") || !state.arrays.contains("evolution.test_returns"))
    fail("the saved state is not that of an evolution");
  const bool normalises = !state.arrays.at("evolution.normalisation").empty();
  if (normalises != normalises_) prepare(normalises);
  const std::size_t checks = state.arrays.at("evolution.test_returns").size();
  Progress saved{.result = {.mean_return = array_in(state, "evolution.mean_return", 1)[0],
                            .checks = std::vector<std::size_t>(checks),
                            .test_returns = array_in(state, "evolution.test_returns", checks),
                            .population_returns = array_in(state, "evolution.population_returns", checks)},
                 .moments = ObservationMoments(own_.plan.inputs),
                 .best_parameters = array_in(state, "evolution.parameters", own_.plan.summary.parameters),
                 .best_normalisation = array_in(state, "evolution.normalisation", normalisation().size())};
  restore_wide<double>(state, "evolution.moments", saved.moments.totals);
  restore_wide<std::size_t>(state, "evolution.checks", saved.result.checks);
  restore_wide<std::size_t>(state, "evolution.steps", {&saved.result.steps, 1});
  saved.result.generations = checks > 0 ? saved.result.checks.back() : 0;
  const std::size_t each = candidates_->episodes.record_floats();
  const std::span<const float> record = array_in(state, "evolution.record", own_.part.whole * each);
  fitness_ = array_in(state, "evolution.fitness", own_.part.whole);

  search_.restore(state);
  progress_ = std::move(saved);
  latest_.reset();
  candidates_->set_normalisation(normalisation());
  candidates_->set_record(record.subspan(own_.part.first * each, batch_.instances() * each));
}

Evolution::Evolution(Batch& batch, Environment environment, EvolveOptions options)
    : impl_(std::make_unique<Impl>(batch, std::move(environment), std::move(options))) {}

Evolution::Evolution(Evolution&&) noexcept = default;
Evolution& Evolution::operator=(Evolution&&) noexcept = default;
Evolution::~Evolution() = default;

EvolveResult Evolution::run(const std::function<bool(const EvolveResult&)>& on_check) { return impl_->run(on_check); }

Network Evolution::best() const { return impl_->best(); }

TrainerState Evolution::state() const { return impl_->state(); }

void Evolution::restore(const TrainerState& state) { impl_->restore(state); }

EvolveResult evolve(Batch& batch, const Environment& environment, EvolveOptions options) {
  return Evolution(batch, environment, std::move(options)).run();
}

}  // namespace fascicle
