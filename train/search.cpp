// Ask and tell. The epoch of a trainer with one swarm is split at the pass that would evaluate its particles: `ask`
// runs the part before it, and `tell` puts the caller's fitnesses in its place and runs the rest.

#include "fascicle/search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "engine/batch/batch_impl.hpp"
#include "train/best_candidate.hpp"
#include "train/options.hpp"
#include "train/program_builder.hpp"

namespace fascicle {

using namespace engine;
using namespace training;

namespace {

/// A batch of one copy of the best candidate, with only the faults that all the candidates share.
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

bool fits_float32(std::span<const double> values) {
  return std::ranges::all_of(values,
                             [](double value) { return value == static_cast<float>(value) || std::isnan(value); });
}

/// Float32 stand-ins that compare with each other as the float64 values do. The swarms' rules on the device use only
/// the order of losses, so this lets them rank in float64. A NaN stays one.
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

/// Whether vectors that are laid out so for the centre's plan can be copied into the candidates' weights as they are.
bool can_copy_directly(const DeviceBatch& candidates, const DeviceBatch& centre, const Layout& layout) {
  const auto fields = [](const Segment& s) { return std::tuple(s.flat, s.position, s.count, s.stride); };
  const Layout& weights = candidates.weights.layout();
  return candidates.network.faults.empty() && weights.length == layout.length &&
         weights.interleave == layout.interleave &&
         std::ranges::equal(candidates.plan.segments, centre.plan.segments, {}, fields, fields);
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
        builder_(home_, {{1}, {1}}, options_, spec_) {
    const std::scoped_lock lock(*home_.stream_order);
    const Program epoch = spec_.epoch(builder_);
    const auto pass_op = first_pass_op(epoch);
    positions_ = std::get<PassOp>(*pass_op).operands.vectors[WEIGHT];
    layout_ = std::get<PassOp>(*pass_op).args.weights;
    propose_ = prepare(home_.backend, {epoch.begin(), pass_op});
    Program rest(pass_op + 1, epoch.end());
    rest.insert(rest.end(), builder_.publish.begin(), builder_.publish.end());
    learn_ = prepare(home_.backend, rest);
    builder_.start_weights();
    if (can_copy_directly(*candidates.impl_, home_, layout_)) {
      track_best(layout_, positions_, home_.plan.segments);
    } else {
      const auto width = static_cast<int>(home_.plan.summary.parameters);
      rows_.emplace(Shape{candidates.instances(), home_.plan.summary.parameters}, candidates.options().device);
      track_best({.instances = layout_.instances, .length = width, .interleave = 1}, MutableView(*rows_).data,
                 {{.flat = 0, .position = 0, .count = width, .stride = 1}});
    }
  }

  Batch& ask() {
    const std::scoped_lock lock(*home_.stream_order);
    if (!std::exchange(asked_, true)) {
      home_.launch(propose_, {});
      if (rows_) home_.pack(layout_, positions_, MutableView(*rows_).data, false, false);
      if (home_.plan.max_delay > 0) candidates_.reset();
    }
    if (rows_) {
      candidates_.set_parameters(*rows_);
      candidates_.copy_parameters(*rows_);  // with each candidate's own faults
    } else {
      candidates_.impl_->copy_weights(positions_);
    }
    offer_best();
    return candidates_;
  }

  void tell(const View& fitness) {
    require_shape(fitness, {candidates_.instances()}, "the fitnesses");
    require_asked();
    const std::scoped_lock lock(*home_.stream_order);
    if (!exact_losses_) return learn(fitness);
    std::vector<float> values(candidates_.instances());
    home_.backend.download(staged_.in(home_.backend, fitness), 0, values);
    learn_exactly({values.begin(), values.end()});
  }

  void tell(std::span<const double> fitness) {
    require_asked();
    const std::size_t count = candidates_.instances();
    if (fitness.size() != count) fail("there are {} fitnesses for {} candidates", fitness.size(), count);
    const std::scoped_lock lock(*home_.stream_order);
    if (!exact_losses_ && fits_float32(fitness)) return learn(std::vector<float>(fitness.begin(), fitness.end()));
    learn_exactly({fitness.begin(), fitness.end()});
  }

  [[nodiscard]] const std::vector<float>& best() const {
    const std::scoped_lock lock(*home_.stream_order);
    return best_->parameters();
  }

  [[nodiscard]] double best_fitness() const {
    const std::scoped_lock lock(*home_.stream_order);
    const double loss = exact_losses_ ? exact_losses_->best : best_->loss();
    return std::isnan(loss) ? std::numeric_limits<double>::quiet_NaN() : sign_ * loss;
  }

  std::unique_ptr<Batch> own_batch;
  Batch centre;
  std::size_t generations = 0;

 private:
  /// The losses that later generations are compared with.
  struct ExactLosses {
    double best;
    std::vector<double> records;  // for pso, each particle's lowest loss so far
  };

  void track_best(const Layout& layout, Address vectors, std::vector<Segment> segments) {
    best_ = std::make_shared<BestCandidate>(home_.backend, centre.parameters(), candidates_.best(), layout.length,
                                            std::move(segments));
    const BestArgs args{.candidates = layout, .maximizes = sign_ < 0 ? 1 : 0};
    static_assert(LOSS == 0, "the losses are where the scalars begin");
    update_best_ = home_.backend.prepare(best_->update_op(args, vectors, builder_.scalars().address()));
  }

  void require_asked() const {
    if (!asked_) fail("there are no candidates to tell of; ask first");
  }

  /// Ends the generation. If the fitnesses are on a GPU, it only queues work.
  void learn(const View& fitness) {
    Batch::Impl& batch = *candidates_.impl_;
    const std::scoped_lock lock(*batch.stream_order);  // so that the batch reads `best_` after this, on any stream
    home_.launch(update_best_, {.inputs = staged_.in(home_.backend, fitness)});
    best_->invalidate();
    // The caller has just waited for these fitnesses, so it costs little to update a reference that `best` gave out.
    if (fitness.memory == Memory::host) std::ignore = best_->parameters();
    home_.launch(learn_, {});
    batch.best = [&batch, best = best_] {
      const std::scoped_lock reading(*batch.stream_order);
      return best->leader();
    };
    offer_best();
    asked_ = false;
    ++generations;
  }

  /// Ranks the new losses together with the earlier ones on the host, and gives the device stand-ins for them all.
  void learn_exactly(std::vector<double> losses) {
    if (!exact_losses_) {
      const std::vector<float> records = spec_.name == "pso" ? builder_.scalars().row(RECORD) : std::vector<float>();
      exact_losses_ = {best_->loss(), {records.begin(), records.end()}};
    }
    auto& [lowest, records] = *exact_losses_;
    const std::size_t count = losses.size();
    for (double& loss : losses) loss *= sign_;
    losses.insert(losses.end(), records.begin(), records.end());
    losses.push_back(lowest);
    std::vector<float> stand_ins = in_same_order(losses);
    if (!records.empty()) builder_.scalars().set_row(RECORD, std::span(stand_ins).subspan(count, count));
    best_->set_loss(stand_ins.back());
    for (std::size_t i = 0; i < records.size(); ++i) records[i] = std::fmin(records[i], losses[i]);
    for (std::size_t i = 0; i < count; ++i) lowest = std::fmin(lowest, losses[i]);
    stand_ins.resize(count);
    for (float& stand_in : stand_ins) stand_in *= static_cast<float>(sign_);  // from losses back to fitnesses
    learn(stand_ins);
  }

  /// Makes the best candidate what the candidates' batch saves as its best instance.
  void offer_best() {
    Batch::Impl& batch = *candidates_.impl_;
    const auto read = [&batch, best = best_] {
      const std::scoped_lock lock(*batch.stream_order);
      return Batch::Impl::SearchBest::Candidate{best->instance(), best->parameters()};
    };
    batch.search_best = Batch::Impl::SearchBest{read, batch.weights_version};
  }

  Batch& candidates_;
  DeviceBatch& home_;  // the centre
  double sign_;        // loss = sign_ * fitness
  TrainOptions options_;
  const TrainerSpec& spec_;
  ProgramBuilder builder_;
  Address positions_ = nullptr;  // the particles' weights
  Layout layout_{};              // of `positions_`
  std::optional<Array> rows_;    // the candidates as flat rows, if `positions_` cannot be copied directly
  StagingBuffer staged_;
  std::shared_ptr<BestCandidate> best_;
  std::optional<ExactLosses> exact_losses_;  // from the first fitness on that float32 cannot hold
  Task propose_;
  Task update_best_;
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

void Search::tell(std::span<const double> fitness) { impl_->tell(fitness); }

const std::vector<float>& Search::best() const { return impl_->best(); }

float Search::best_fitness() const { return static_cast<float>(impl_->best_fitness()); }

double Search::exact_best_fitness() const { return impl_->best_fitness(); }

std::vector<float> Search::centre() const { return impl_->centre.parameters(); }

std::size_t Search::generations() const { return impl_->generations; }

}  // namespace fascicle
