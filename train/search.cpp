// Ask and tell: the epoch of a trainer with one swarm, cut in two where it would measure its particles.

#include "fascicle/search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>

#include "engine/batch_impl.hpp"
#include "train/options.hpp"
#include "train/workshop.hpp"

namespace fascicle {

using namespace engine;
using namespace training;

namespace {

/// The best instance, with only the faults that all have.
Batch centre_of(const Batch& candidates, const SearchOptions& options) {
  const BatchOptions& given = candidates.options();
  if (options.trainer != "es" && options.trainer != "pso")
    fail("a search is by es or pso, not \"{}\"", options.trainer);
  if (given.shared_weights) fail("instances that share their weights cannot be a search's candidates");
  if (given.part.whole > given.instances) fail("a search needs all its candidates in one batch");
  Network network = candidates.network();
  std::erase_if(network.faults, [](const Fault& fault) { return fault.instance.has_value(); });
  return Batch(std::move(network), {.seed = given.seed,
                                    .device = given.device,
                                    .threads = given.threads,
                                    .parameters = candidates.parameters(candidates.best())});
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

}  // namespace

class Search::Impl {
 public:
  Impl(Batch& candidates, Direction direction, const SearchOptions& options)
      : centre(centre_of(candidates, options)),
        candidates_(candidates),
        home_(*centre.impl_),
        sign_(direction == Direction::maximize ? -1 : 1),
        options_(as_training(options, candidates.instances())),
        recipe_(checked_recipe(options_, home_)),
        shop_(home_, {{1}, {1}}, options_, recipe_),
        rows_({candidates.instances(), home_.plan.summary.parameters}, candidates.options().device) {
    const std::scoped_lock turn(*home_.turns);
    const Program epoch = recipe_.epoch(shop_);
    const auto sweep = first_sweep(epoch);
    positions_ = std::get<Sweep>(*sweep).operands.vectors[0];
    layout_ = std::get<Sweep>(*sweep).job.weights;
    propose_ = prepare(home_.backend, {epoch.begin(), sweep});
    Program rest(sweep + 1, epoch.end());
    rest.insert(rest.end(), shop_.publish.begin(), shop_.publish.end());
    learn_ = prepare(home_.backend, rest);
    shop_.start_weights();
    best = centre.parameters();
  }

  Batch& ask() {
    const std::scoped_lock turn(*home_.turns);
    if (!std::exchange(asked_, true)) {
      home_.launch(propose_, {});
      home_.arrange(layout_, positions_, MutableView(rows_).data, false, false);
    }
    candidates_.set_parameters(rows_);
    if (!candidates_.network().faults.empty()) candidates_.copy_parameters(rows_);
    return candidates_;
  }

  void tell(const View& fitness) {
    if (!asked_) fail("there are no candidates to tell of; ask first");
    require_shape(fitness, {candidates_.instances()}, "the fitnesses");
    const std::scoped_lock turn(*home_.turns);
    std::vector<float> losses(candidates_.instances());
    if (fitness.memory == Memory::host) {
      std::copy_n(fitness.data, losses.size(), losses.begin());
    } else {
      home_.backend.download(Stand().in(home_.backend, fitness), 0, losses);
    }
    for (float& loss : losses) loss *= sign_;
    keep_best(losses);
    shop_.scalars().set_row(LOSS, losses);
    home_.launch(learn_, {});
    asked_ = false;
    ++generations;
  }

  std::unique_ptr<Batch> own_batch;
  Batch centre;
  std::vector<float> best;
  float best_fitness = std::numeric_limits<float>::quiet_NaN();
  std::size_t generations = 0;

 private:
  void keep_best(const std::vector<float>& losses) {
    const auto lowest = std::ranges::min_element(losses, is_ahead);
    const std::size_t instance = lowest - losses.begin();
    candidates_.set_best(instance);
    if (!is_ahead(*lowest, sign_ * best_fitness)) return;
    best_fitness = sign_ * *lowest;
    home_.backend.download(MutableView(rows_).data, instance * best.size(), best);
  }

  Batch& candidates_;
  Population& home_;
  float sign_;
  TrainOptions options_;
  const Recipe& recipe_;
  Workshop shop_;
  Array rows_;  // the candidates
  Address positions_ = nullptr;
  Layout layout_{};
  Task propose_;
  Task learn_;
  bool asked_ = false;
};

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

const std::vector<float>& Search::best() const { return impl_->best; }

float Search::best_fitness() const { return impl_->best_fitness; }

std::vector<float> Search::centre() const { return impl_->centre.parameters(); }

std::size_t Search::generations() const { return impl_->generations; }

}  // namespace fascicle
