// Ask and tell. A Strategy draws the candidates and learns from their losses. This file hands them to the batch, keeps
// the best one, and lets fitnesses be ranked in float64.

#include "fascicle/search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <mutex>
#include <optional>
#include <ranges>
#include <tuple>
#include <utility>

#include "engine/batch/batch_impl.hpp"
#include "train/options.hpp"
#include "train/saved_state.hpp"
#include "train/search/best_candidate.hpp"
#include "train/search/strategy.hpp"

namespace fascicle {

using namespace engine;
using namespace training;

namespace {

constexpr float unbounded = std::numeric_limits<float>::infinity();

const std::vector<SearchKind>& search_kinds() {
  const auto of_trainer = [](const char* name) {
    return *std::ranges::find(trainer_specs(), name, &TrainerSpec::name);
  };
  const auto on_host = [](const char* name, std::size_t least, std::vector<Hyperparameter> settings) {
    settings.push_back({"deviation", 0});
    return TrainerSpec{
        .name = name, .hyperparameters = std::move(settings), .min_particles = least, .differentiates = false};
  };
  static const std::vector<SearchKind> all{{of_trainer("es"), device_strategy},
                                           {of_trainer("pso"), device_strategy},
                                           {on_host("cma", 4, {}), covariance_adaptation},
                                           {on_host("sep-cma", 4, {}), covariance_adaptation},
                                           {on_host("ga", 2, {{"parents", 0.1, 0, 1}}), genetic_algorithm}};
  return all;
}

const SearchKind& kind_named(const std::string& name) {
  for (const SearchKind& kind : search_kinds()) {
    if (kind.spec.name == name) return kind;
  }
  fail("a search is by es, pso, cma, sep-cma or ga, not \"{}\"", name);
}

/// A batch of one copy of the best candidate, with only the faults that all the candidates share.
Batch centre_of(const Batch& candidates, const SearchOptions& options) {
  const BatchOptions& given = candidates.options();
  if (given.shared_weights) fail("instances that share their weights cannot be a search's candidates");
  if (given.part.whole > given.instances) fail("a search needs all its candidates in one batch");
  Network network = candidates.network();
  std::erase_if(network.faults, [](const Fault& fault) { return fault.instance.has_value(); });
  return Batch(std::move(network), {.seed = options.seed.value_or(given.seed),
                                    .device = given.device,
                                    .threads = given.threads,
                                    .parameters = candidates.parameters(candidates.best())});
}

std::vector<float> for_each_parameter(std::span<const float> given, std::size_t count, std::string_view name) {
  if (given.size() != 1 && given.size() != count)
    refuse("{} has {} values; give one, or one for each of the {} parameters", name, given.size(), count);
  return given.size() == 1 ? std::vector(count, given[0]) : std::vector(given.begin(), given.end());
}

/// As SearchStart has them.
std::array<std::vector<float>, 2> full_bounds(const std::array<std::vector<float>, 2>& given,
                                              const DeviceBatch& centre) {
  if (given[0].empty() && given[1].empty()) return {};
  const std::size_t count = centre.plan.summary.parameters;
  std::array<std::vector<float>, 2> bounds;
  for (const int side : {0, 1}) {
    const std::vector<float> open(count, side == 0 ? -unbounded : unbounded);
    bounds.at(side) = given.at(side).empty() ? open : for_each_parameter(given.at(side), count, "a bound");
    centre.fixed_parameters.keep_fixed(0, open, bounds.at(side));
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (!(bounds[0][i] < bounds[1][i])) {
      refuse("parameter {} cannot lie between {} and {}; give the lower bound first, or freeze the parameter", i,
             bounds[0][i], bounds[1][i]);
    }
  }
  return bounds;
}

TrainOptions as_training(const SearchOptions& options, std::size_t candidates) {
  return {.trainer = options.trainer,
          .settings = {options.settings.begin(), options.settings.end()},
          .particles = candidates,
          .init = options.init};
}

Network only_biases(std::size_t count) {
  if (count == 0) fail("a search needs at least one parameter");
  return {.neurons = {{"input", 1}, {"parameters", count}}, .inputs = {"input"}, .outputs = {"parameters"}};
}

bool fits_float32(std::span<const double> values) {
  return std::ranges::all_of(values,
                             [](double value) { return value == static_cast<float>(value) || std::isnan(value); });
}

/// Float32 stand-ins that compare with each other as the float64 values do. A strategy uses only the order of losses,
/// so this lets it rank in float64. A NaN stays one.
std::vector<float> in_same_order(const std::vector<double>& values) {
  std::vector<float> rounded(values.begin(), values.end());
  std::vector<double> sorted = values;
  std::erase_if(sorted, [](double value) { return std::isnan(value); });
  std::ranges::sort(sorted);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) continue;
    // Rank r becomes the r-th float after 1, which unlike float(r) is distinct beyond 2^24 too.
    const auto rank = static_cast<std::uint32_t>(std::ranges::lower_bound(sorted, values[i]) - sorted.begin());
    rounded[i] = std::bit_cast<float>(std::bit_cast<std::uint32_t>(1.0F) + rank);
  }
  return rounded;
}

}  // namespace

class Search::Impl {
 public:
  Impl(Batch& candidates, Direction direction, const SearchOptions& options)
      : kind_(kind_named(options.trainer)),
        centre_(centre_of(candidates, options)),
        candidates_(candidates),
        home_(BatchInternals::of(centre_)),
        sign_(direction == Direction::maximize ? -1 : 1),
        options_(as_training(options, candidates.instances())) {
    check_options(kind_.spec, options_, home_);
    const std::scoped_lock lock(*home_.stream_order);
    const SearchStart start{BatchInternals::of(candidates), home_, kind_.spec, options_,
                            full_bounds(options.bounds, home_)};
    strategy_ = kind_.make(start);
    start_deviation(start, options);
    const auto [layout, vectors, flat, losses] = strategy_->generation();
    const std::vector<Segment> whole_row{{.flat = 0, .position = 0, .count = layout.length, .stride = 1}};
    best_ = std::make_shared<BestCandidate>(home_.backend, strategy_->centre(), candidates_.best(), layout.length,
                                            flat ? whole_row : home_.plan.segments);
    update_best_ = home_.backend.prepare(best_->update_op({layout, sign_ < 0 ? 1 : 0}, vectors, losses));
  }

  Batch& ask() {
    const std::scoped_lock lock(*home_.stream_order);
    if (!std::exchange(asked_, true)) {
      strategy_->propose(generations);
      if (home_.plan.max_delay > 0) candidates_.reset();
    }
    if (const Strategy::Generation generation = strategy_->generation(); generation.flat) {
      const MutableView rows(static_cast<float*>(generation.vectors), {candidates_.instances(), width()},
                             home_.backend.memory());
      candidates_.set_parameters(rows);
      if (!candidates_.network().faults.empty()) candidates_.copy_parameters(rows);  // with each candidate's own faults
    } else {
      BatchInternals::of(candidates_).copy_weights(generation.vectors);
    }
    offer_best();
    return candidates_;
  }

  void tell(const View& fitness) {
    require_shape(fitness, {candidates_.instances()}, "the fitnesses");
    require_asked();
    const std::scoped_lock lock(*home_.stream_order);
    if (exact_losses_.empty()) return learn(fitness);
    std::vector<float> values(candidates_.instances());
    home_.backend.download(staged_.in(home_.backend, fitness), 0, values);
    learn_exactly({values.begin(), values.end()});
  }

  void tell(std::span<const double> fitness) {
    require_asked();
    const std::size_t count = candidates_.instances();
    if (fitness.size() != count) fail("there are {} fitnesses for {} candidates", fitness.size(), count);
    const std::scoped_lock lock(*home_.stream_order);
    if (exact_losses_.empty() && fits_float32(fitness))
      return learn(std::vector<float>(fitness.begin(), fitness.end()));
    learn_exactly({fitness.begin(), fitness.end()});
  }

  [[nodiscard]] const std::vector<float>& best() const {
    const std::scoped_lock lock(*home_.stream_order);
    return best_->parameters();
  }

  [[nodiscard]] double best_fitness() const {
    const std::scoped_lock lock(*home_.stream_order);
    const double loss = exact_losses_.empty() ? best_->loss() : exact_losses_.back();
    return std::isnan(loss) ? std::numeric_limits<double>::quiet_NaN() : sign_ * loss;
  }

  [[nodiscard]] std::vector<float> centre() const {
    const std::scoped_lock lock(*home_.stream_order);
    return strategy_->centre();
  }

  [[nodiscard]] std::vector<float> deviation() const {
    const std::scoped_lock lock(*home_.stream_order);
    return strategy_->deviation();
  }

  void set_deviation(std::span<const float> given) {
    if (asked_) fail("the deviation cannot change between ask and tell");
    const std::vector<float> deviation = for_each_parameter(given, width(), "the deviation");
    std::vector<float> of_free = deviation;
    home_.fixed_parameters.keep_fixed(0, std::vector(width(), 1.0F), of_free);
    for (const float each : of_free) {
      if (!(each > 0 && each < unbounded)) refuse("a deviation of {} is not positive and finite", each);
    }
    const std::scoped_lock lock(*home_.stream_order);
    strategy_->set_deviation(deviation);
  }

  [[nodiscard]] TrainerState state() const {
    const std::scoped_lock lock(*home_.stream_order);
    TrainerState state{kind_.spec.name, generations, {{"asked", {asked_ ? 1.0F : 0.0F}}}};
    save_wide<std::uint64_t>(state, "search", identity());
    if (!exact_losses_.empty()) save_wide<double>(state, "exact_losses", exact_losses_);
    best_->save(state);
    strategy_->save(state);
    return state;
  }

  void restore(const TrainerState& state) {
    if (!state.arrays.contains("search")) fail("the saved state is that of a trainer, not of a search");
    if (state.trainer != kind_.spec.name)
      fail("the saved state is that of {}, not of {}", state.trainer, kind_.spec.name);
    std::array<std::uint64_t, 4> saved{};
    restore_wide<std::uint64_t>(state, "search", saved);
    if (saved != identity()) {
      fail("the saved search had {} candidates of {} parameters and the seed {}, and {}; this one differs", saved[0],
           saved[1], saved[2], saved[3] != 0 ? "maximized" : "minimized");
    }
    const bool asked = array_in(state, "asked", 1)[0] != 0;
    const std::scoped_lock lock(*home_.stream_order);
    strategy_->restore(state);
    best_->restore(state);
    exact_losses_.assign(state.arrays.contains("exact_losses") ? strategy_->records().size() + 1 : 0, 0);
    if (!exact_losses_.empty()) restore_wide<double>(state, "exact_losses", exact_losses_);
    generations = state.epochs;
    asked_ = false;
    if (asked) ask();
    if (generations > 0) offer_leader();
    offer_best();
  }

  [[nodiscard]] const Network& centre_network() const { return home_.network; }

  std::unique_ptr<Batch> own_batch;
  std::size_t generations = 0;

 private:
  [[nodiscard]] std::size_t width() const { return home_.plan.summary.parameters; }
  [[nodiscard]] std::array<std::uint64_t, 4> identity() const {
    return {candidates_.instances(), width(), home_.seed, sign_ < 0 ? 1U : 0U};
  }

  /// If no deviation is given, a parameter between two bounds starts with a quarter of their distance.
  void start_deviation(const SearchStart& start, const SearchOptions& options) {
    if (options.trainer == "pso") return;
    const double given = options.settings.contains("deviation") ? options.settings.at("deviation") : 0;
    std::vector<float> deviation(width(), 1);
    home_.fixed_parameters.keep_fixed(0, {}, deviation);
    const double free = std::max<double>(static_cast<double>(std::ranges::count(deviation, 1.0F)), 1);
    for (std::size_t i = 0; i < width(); ++i) {
      const float range = start.bounds[0].empty() ? unbounded : start.bounds[1][i] - start.bounds[0][i];
      deviation[i] = static_cast<float>(given > 0 ? given : range < unbounded ? range / 4 : default_deviation(free));
    }
    strategy_->set_deviation(deviation);
  }

  void require_asked() const {
    if (!asked_) fail("there are no candidates to tell of; ask first");
  }

  /// Ends the generation. If the fitnesses are on a GPU and the strategy is too, it only queues work.
  void learn(const View& fitness) {
    // With the batch's lock, it reads `best_` after this, on any stream.
    const std::scoped_lock lock(*BatchInternals::of(candidates_).stream_order);
    home_.launch(update_best_, {.inputs = staged_.in(home_.backend, fitness)});
    best_->invalidate();
    // The caller has just waited for these fitnesses, so it costs little to update a reference that `best` gave out.
    if (fitness.memory == Memory::host) std::ignore = best_->parameters();
    strategy_->learn();
    offer_leader();
    offer_best();
    asked_ = false;
    ++generations;
  }

  /// Ranks the new losses together with the earlier ones on the host, and gives the device stand-ins for them all.
  void learn_exactly(std::vector<double> losses) {
    if (exact_losses_.empty()) {
      std::ranges::copy(strategy_->records(), std::back_inserter(exact_losses_));
      exact_losses_.push_back(best_->loss());
    }
    const std::size_t count = losses.size();
    const std::size_t records = exact_losses_.size() - 1;
    for (double& loss : losses) loss *= sign_;
    losses.insert(losses.end(), exact_losses_.begin(), exact_losses_.end());
    std::vector<float> stand_ins = in_same_order(losses);
    if (records > 0) strategy_->set_records(std::span(stand_ins).subspan(count, records));
    best_->set_loss(stand_ins.back());
    for (std::size_t i = 0; i < records; ++i) exact_losses_[i] = std::fmin(exact_losses_[i], losses[i]);
    for (std::size_t i = 0; i < count; ++i) exact_losses_.back() = std::fmin(exact_losses_.back(), losses[i]);
    stand_ins.resize(count);
    for (float& stand_in : stand_ins) stand_in *= static_cast<float>(sign_);  // from losses back to fitnesses
    learn(stand_ins);
  }

  /// Makes the last generation's best candidate the batch's best instance.
  void offer_leader() {
    BatchInternals::Impl& batch = BatchInternals::of(candidates_);
    batch.best = [&batch, best = best_] {
      const std::scoped_lock reading(*batch.stream_order);
      return best->leader();
    };
  }

  /// Makes the best candidate of all what the batch saves as its best instance.
  void offer_best() {
    BatchInternals::Impl& batch = BatchInternals::of(candidates_);
    const auto read = [&batch, best = best_] {
      const std::scoped_lock lock(*batch.stream_order);
      return BatchInternals::Impl::SearchBest::Candidate{best->instance(), best->parameters()};
    };
    batch.search_best = BatchInternals::Impl::SearchBest{read, batch.weights_version};
  }

  const SearchKind& kind_;
  Batch centre_;
  Batch& candidates_;
  DeviceBatch& home_;  // the centre
  double sign_;        // loss = sign_ * fitness
  TrainOptions options_;
  std::unique_ptr<Strategy> strategy_;
  StagingBuffer staged_;
  std::shared_ptr<BestCandidate> best_;
  // The losses that later generations are compared with: the strategy's records, and then the lowest of all. It is
  // empty until there is a fitness that float32 cannot hold.
  std::vector<double> exact_losses_;
  Task update_best_;
  bool asked_ = false;
};

std::vector<TrainerInfo> searches() {
  std::vector<TrainerInfo> all;
  for (const SearchKind& kind : search_kinds()) all.push_back(info_of(kind.spec));
  return all;
}

Search::Search(Batch& batch, Direction direction, const SearchOptions& options)
    : impl_(std::make_unique<Impl>(batch, direction, options)) {}

Search::Search(std::size_t parameters, const BatchOptions& candidates, Direction direction,
               const SearchOptions& options) {
  if (candidates.parameters.shape.count() > parameters)
    fail("a search starts from one vector of {} numbers", parameters);
  auto own = std::make_unique<Batch>(only_biases(parameters), candidates);
  impl_ = std::make_unique<Impl>(*own, direction, options);
  impl_->own_batch = std::move(own);
}

Search::Search(Search&&) noexcept = default;
Search& Search::operator=(Search&&) noexcept = default;
Search::~Search() = default;

Batch& Search::ask() { return impl_->ask(); }

void Search::tell(View fitness) { impl_->tell(fitness); }

void Search::tell(std::span<const double> fitness) { impl_->tell(fitness); }

const std::vector<float>& Search::best() const { return impl_->best(); }

float Search::best_fitness() const { return static_cast<float>(impl_->best_fitness()); }

double Search::exact_best_fitness() const { return impl_->best_fitness(); }

std::vector<float> Search::centre() const { return impl_->centre(); }

std::size_t Search::generations() const { return impl_->generations; }

std::vector<float> Search::deviation() const { return impl_->deviation(); }

void Search::set_deviation(std::span<const float> deviation) { impl_->set_deviation(deviation); }

TrainerState Search::state() const { return impl_->state(); }

void Search::restore(const TrainerState& state) { impl_->restore(state); }

const Network& Search::centre_network() const { return impl_->centre_network(); }

}  // namespace fascicle
