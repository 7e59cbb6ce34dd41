// Ask and tell: the epoch of a trainer with one swarm, cut in two where it would measure its particles.

#include "fascicle/search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <mutex>

#include "engine/batch/batch_impl.hpp"
#include "train/options.hpp"
#include "train/program_builder.hpp"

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

/// Float32 stand-ins that compare with each other as the float64 values do. The swarms' rules on the device use only
/// the order of losses, so this lets them rank in float64. A NaN stays one.
std::vector<float> in_same_order(const std::vector<double>& values) {
  std::vector<float> rounded(values.begin(), values.end());
  const auto is_exact = [](double value, float single) { return value == single || std::isnan(value); };
  if (std::ranges::equal(values, rounded, is_exact)) return rounded;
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
      : centre(centre_of(candidates, options)),
        candidates_(candidates),
        home_(*centre.impl_),
        sign_(direction == Direction::maximize ? -1 : 1),
        options_(as_training(options, candidates.instances())),
        spec_(checked_spec(options_, home_)),
        builder_(home_, {{1}, {1}}, options_, spec_),
        rows_({candidates.instances(), home_.plan.summary.parameters}, candidates.options().device),
        best_instance_(candidates.best()) {
    const std::scoped_lock lock(*home_.stream_order);
    const Program epoch = spec_.epoch(builder_);
    const auto pass_op = first_pass_op(epoch);
    positions_ = std::get<PassOp>(*pass_op).operands.vectors[0];
    layout_ = std::get<PassOp>(*pass_op).args.weights;
    propose_ = prepare(home_.backend, {epoch.begin(), pass_op});
    Program rest(pass_op + 1, epoch.end());
    rest.insert(rest.end(), builder_.publish.begin(), builder_.publish.end());
    learn_ = prepare(home_.backend, rest);
    builder_.start_weights();
    best = centre.parameters();
    if (spec_.name == "pso") records_.assign(candidates.instances(), std::numeric_limits<double>::infinity());
  }

  Batch& ask() {
    const std::scoped_lock lock(*home_.stream_order);
    if (!std::exchange(asked_, true)) {
      home_.launch(propose_, {});
      home_.pack(layout_, positions_, MutableView(rows_).data, false, false);
      if (home_.plan.max_delay > 0) candidates_.reset();
    }
    candidates_.set_parameters(rows_);
    if (!candidates_.network().faults.empty()) candidates_.copy_parameters(rows_);
    offer_best();
    return candidates_;
  }

  std::vector<double> downloaded(const View& fitness) {
    require_shape(fitness, {candidates_.instances()}, "the fitnesses");
    if (fitness.memory == Memory::host) return {fitness.data, fitness.data + candidates_.instances()};
    const std::scoped_lock lock(*home_.stream_order);
    std::vector<float> values(candidates_.instances());
    home_.backend.download(StagingBuffer().in(home_.backend, fitness), 0, values);
    return {values.begin(), values.end()};
  }

  void tell(std::vector<double> losses) {
    if (!asked_) fail("there are no candidates to tell of; ask first");
    const std::size_t count = candidates_.instances();
    if (losses.size() != count) fail("there are {} fitnesses for {} candidates", losses.size(), count);
    const std::scoped_lock lock(*home_.stream_order);
    for (double& loss : losses) loss *= sign_;
    // A particle's loss is compared with its record, so the two are ranked together.
    losses.insert(losses.end(), records_.begin(), records_.end());
    const std::vector<float> ranked = in_same_order(losses);
    const std::span<const float> ranked_losses = std::span(ranked).first(count);
    builder_.scalars().set_row(LOSS, ranked_losses);
    if (!records_.empty()) builder_.scalars().set_row(RECORD, std::span(ranked).subspan(count));
    for (std::size_t i = 0; i < records_.size(); ++i) records_[i] = std::fmin(records_[i], losses[i]);
    const std::size_t leader = std::ranges::min_element(ranked_losses, is_ahead) - ranked_losses.begin();
    keep_if_best(leader, losses[leader]);
    candidates_.set_best(leader);
    offer_best();
    home_.launch(learn_, {});
    asked_ = false;
    ++generations;
  }

  std::unique_ptr<Batch> own_batch;
  Batch centre;
  std::vector<float> best;
  double best_fitness = std::numeric_limits<double>::quiet_NaN();
  std::size_t generations = 0;

 private:
  void keep_if_best(std::size_t instance, double loss) {
    if (std::isnan(loss) || loss >= sign_ * best_fitness) return;
    best_fitness = sign_ * loss;
    best_instance_ = instance;
    home_.backend.download(MutableView(rows_).data, instance * best.size(), best);
  }

  /// Makes `best` what the candidates' batch saves as its best instance.
  void offer_best() {
    Batch::Impl& batch = *candidates_.impl_;
    batch.search_best = Batch::Impl::SearchBest{best_instance_, best, batch.weights_version};
  }

  Batch& candidates_;
  DeviceBatch& home_;
  double sign_;
  TrainOptions options_;
  const TrainerSpec& spec_;
  ProgramBuilder builder_;
  Array rows_;                   // the candidates
  std::size_t best_instance_;    // the one that evaluated `best`
  std::vector<double> records_;  // for pso, each particle's lowest loss so far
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

void Search::tell(View fitness) { impl_->tell(impl_->downloaded(fitness)); }

void Search::tell(std::span<const double> fitness) { impl_->tell({fitness.begin(), fitness.end()}); }

const std::vector<float>& Search::best() const { return impl_->best; }

float Search::best_fitness() const { return static_cast<float>(impl_->best_fitness); }

double Search::exact_best_fitness() const { return impl_->best_fitness; }

std::vector<float> Search::centre() const { return impl_->centre.parameters(); }

std::size_t Search::generations() const { return impl_->generations; }

}  // namespace fascicle
