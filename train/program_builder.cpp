#include "train/program_builder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <ranges>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/rng.hpp"
#include "engine/runtime/scope.hpp"

namespace fascicle::training {

using namespace engine;

namespace {

// These rows follow from the settings and the epoch, so they come after those that a checkpoint stores.
constexpr DropoutRows dropout_rows{.rate = SCALARS, .scale = SCALARS + 1, .epoch = SCALARS + 2};

int particles_of(const TrainOptions& options, const TrainerSpec& spec) {
  constexpr std::size_t most = std::size_t{1} << 24U;  // a leader's number is kept in a float
  if (spec.swarms && options.particles > most)
    fail("{} particles are too many; the limit is {}", options.particles, most);
  return spec.swarms ? static_cast<int>(options.particles) : 1;
}

/// The row LEADER: for each swarm, the index of the first particle with the lowest record.
std::vector<float> leaders_of(std::span<const float> records, std::size_t particles) {
  std::vector<float> leaders(records.size());
  for (std::size_t swarm = 0; swarm < records.size() / particles; ++swarm) {
    const std::span<const float> own = records.subspan(swarm * particles, particles);
    leaders[swarm] = static_cast<float>(std::ranges::min_element(own) - own.begin());
  }
  return leaders;
}

Samples with_lists(Samples samples, const RowChoice& rows, const TrainOptions& options) {
  samples.listed = !rows.takes_all_alike() || options.own_order || options.updates_per_epoch > 0;
  return samples;
}

InputNoise noise_of(const Network& network, const Samples& samples, const TrainOptions& options) {
  if (!options.augment && options.corruption == 0) return {};
  InputNoise noise{.epoch = dropout_rows.epoch, .corruption = options.corruption};
  if (!options.augment) return noise;
  const auto is_map = [&](const std::string& name) { return network.group(name).grid != Extent{1, 1}; };
  if (network.inputs.size() != 1 || !is_map(network.inputs[0]) || samples.inputs.patches)
    refuse("augmentation needs whole images as the inputs: one input group with a grid, as a cnn has");
  if (!samples.mirrored && std::ranges::any_of(network.outputs, is_map))
    refuse("augmentation would move the images but not their targets, which are maps too");
  const Neurons& image = network.group(network.inputs[0]);
  noise.distorted = Patches{image.grid, image.channels(), {.size = image.grid}};
  return noise;
}

/// The factor of the rate throughout an epoch. It is never 0 before the last epoch has passed.
double scheduled_share(const TrainOptions& options, std::size_t epoch) {
  const auto epochs = static_cast<double>(options.epochs);
  const auto done = static_cast<double>(epoch);
  const double rising = options.warm_up * epochs;
  if (done < rising) return std::min((done + 1) / rising, 1.0);
  if (options.rate_schedule == RateSchedule::constant) return 1;
  if (done >= epochs) return 0;
  const double fallen = (done - rising) / (epochs - rising);
  return options.rate_schedule == RateSchedule::linear ? 1 - fallen : (1 + std::cos(std::numbers::pi * fallen)) / 2;
}

}  // namespace

ProgramBuilder::ProgramBuilder(DeviceBatch& batch, const Samples& samples, const TrainOptions& options,
                               const TrainerSpec& spec, const RowChoice& rows)
    : batch(batch),
      samples(with_lists(samples, rows, options)),
      options(options),
      particles(particles_of(options, spec)),
      spec_(spec),
      objective_{
          .loss = options.loss, .quantile = options.quantile, .noise = noise_of(batch.network, samples, options)},
      layout_(batch.layout_for(particles)),
      args_(batch.pass_args(samples, layout_, options.sequence_length)),
      scalars_(batch.backend, dropout_rows.epoch + 1, layout_.instances) {
  check_objective(objective_);
  if (particles > 1 && (samples.inputs.own || samples.targets.own)) {
    fail("{} takes samples that all instances share, as [samples, columns]", spec.name);
  }
  if (args_.sequence_length < args_.rows && args_.sequence_length <= batch.plan.max_delay) {
    fail("a link has a delay of {}, which sequences of {} rows never reach; make sequence_length longer",
         batch.plan.max_delay, args_.sequence_length);
  }
  const double max_each = static_cast<double>(layout_.length) * (spec.swarms ? 3 : 1) + static_cast<double>(SCALARS);
  require_memory(batch.backend, max_each * layout_.instances,
                 fmt::format("training {} vectors of weights", layout_.instances));
  const Pace pace{options.batch.value_or(spec.batch), options.shuffle.value_or(spec.shuffles || options.own_order),
                  options.own_order, options.updates_per_epoch};
  if (this->samples.listed) {
    if (!spec.minimises_loss())
      refuse("{} takes no rows, folds, sample weights, own order or updates per epoch", spec.name);
    feed_.emplace(batch, rows, pace, args_);
  } else {
    args_.minibatch = static_cast<int>(std::min<std::size_t>(pace.minibatch, args_.end));
    args_.shuffled = pace.shuffles && args_.minibatch < args_.end ? shuffled_together() : 0;
  }
  args_.scalars = SCALARS;
  if (args_.shuffled != 0) order_ = batch.backend.allocate(args_.end / args_.shuffled);
  if (batch.fixed_parameters.fixes_anything()) {
    mask_ = batch.zeros(layout_);
    batch.fixed_parameters.mark(mask_, batch.plan, particles);
  }
  operands_ = {
      .scalars = scalars_.address(), .order = feed_ ? feed_->address() : order_.get(), .mask = mask_.address()};
  if (!spec.swarms) operands_.vectors.at(vectors_used_++) = batch.weights.address();
  if (spec.differentiates && uses("dropout")) {
    objective_.dropout = dropout_rows;
    set_constant(dropout_rows.rate, "dropout");
    set_constant(dropout_rows.scale, [&](int i) { return 1 / (1 - setting("dropout", i)); });
    if (std::ranges::none_of(batch.plan.stages, [](const Stage& stage) { return stage.dropped.count > 0; }))
      warn("dropout does nothing, because the network has no hidden group from which links with weights leave");
  }
}

int ProgramBuilder::shuffled_together() const {
  if (!samples.inputs.patches || args_.sequence_length > 1) return 1;
  const ConvGeometry window = patch_geometry_of(samples.inputs).window;
  const int pixels = window.rows * window.columns;
  return args_.minibatch % pixels == 0 ? pixels : 1;
}

double ProgramBuilder::global_setting(const std::string& name, std::size_t instance) const {
  const auto given = options.settings.find(name);
  if (given == options.settings.end())
    return std::ranges::find(spec_.hyperparameters, name, &Hyperparameter::name)->default_value;
  return given->second.at(instance, batch.part.whole);
}

double ProgramBuilder::setting_or(const std::string& name, int instance, double default_value) const {
  const double value = setting(name, instance);
  return value > 0 ? value : default_value;
}

int ProgramBuilder::common(const std::string& name) const {
  const double value = std::round(global_setting(name, 0));
  for (std::size_t i = 0; i < batch.part.whole; ++i) {
    if (global_setting(name, i) != value) fail("{} must be one whole number for all instances", name);
  }
  return static_cast<int>(value);
}

bool ProgramBuilder::uses(const std::string& name) const {
  for (std::size_t i = 0; i < batch.part.whole; ++i) {
    if (global_setting(name, i) != 0) return true;
  }
  return false;
}

double ProgramBuilder::updates_in_all() const {
  return static_cast<double>(options.epochs) * divide_up(args_.end, args_.minibatch);
}

InstanceArray& ProgramBuilder::add_vector(const std::string& name) {
  require_memory(batch.backend, static_cast<double>(element_count(layout_)) * (vectors_used_ + 1),
                 fmt::format("the weights and {}'s state", spec_.name));
  InstanceArray& added = vectors_.emplace(name, batch.zeros(layout_))->second;
  operands_.vectors.at(vectors_used_++) = added.address();
  return added;
}

InstanceArray& ProgramBuilder::add_instance_vector(const std::string& name) {
  return vectors_.emplace(name, batch.zeros(batch.weights.layout()))->second;
}

void ProgramBuilder::set_constant(int row, const std::function<double(int)>& value) {
  std::vector<float> values(layout_.instances);
  for (int i = 0; i < layout_.instances; ++i) values[i] = static_cast<float>(value(i / particles));
  scalars_.set_row(row, values);
  constant_rows_.push_back(row);
}

void ProgramBuilder::set_constant(int row, const std::string& name) {
  set_constant(row, [&](int instance) { return setting(name, instance); });
}

void ProgramBuilder::start(int row, float value) { scalars_.fill_row(row, value); }

PassOp ProgramBuilder::placed(Pass pass, PassArgs args, const std::vector<int>& rules) {
  if (pass.persistent > 0) {
    const double floats = 1.0 * pass.persistent * args.minibatch;
    if (floats > std::numeric_limits<int>::max())
      fail("a batch of {} is too large for persistent chains", args.minibatch);
    require_memory(batch.backend, floats * layout_.instances, "the persistent chains");
    chain_ = batch.zeros({layout_.instances, pass.persistent * args.minibatch, layout_.interleave, 0});
    operands_.history = chain_.address();
    args.zero_history = 0;
  }
  std::vector<RuleArgs> update;
  update.reserve(rules.size());
  for (const int rule : rules) update.push_back(apply(rule).rule_args);
  return batch.pass_op(std::move(pass), args, operands_, std::move(update));
}

Pass ProgramBuilder::gradient_pass(Metric metric) const {
  return engine::gradient_pass(batch.plan, samples, metric, objective_, args_.sequence_length);
}

PassOp ProgramBuilder::gradient(const std::vector<int>& rules, Metric metric, int repeats) {
  PassArgs args = args_;
  args.repeats = repeats;
  return placed(gradient_pass(metric), args, rules);
}

PassOp ProgramBuilder::pass_op(Pass pass, const std::vector<int>& rules) {
  return placed(std::move(pass), args_, rules);
}

PassOp ProgramBuilder::descent(const Pass& pass) {
  PassArgs args = args_;
  args.sgd_in_place = 1;
  // Updating in place is right only if the whole mini-batch is one microbatch. Otherwise later samples would see
  // weights that earlier samples of the same mini-batch have changed.
  const bool at_once = rows_in_update() == 1 || batch.updates_in_one_microbatch(pass, args);
  if (at_once && operands_.mask == nullptr) return placed(pass, args, {});
  if (vectors_used_ < 2) add_gradient();
  return pass_op(pass, {descend_plainly_rule});
}

PassOp ProgramBuilder::loss(Metric metric) {
  return placed(loss_pass(batch.plan, samples, metric, objective_), args_, {});
}

RuleOp ProgramBuilder::apply(int rule) const {
  RuleArgs rule_args = batch.rule_args(rule, layout_, SCALARS);
  rule_args.masked = operands_.mask != nullptr ? 1 : 0;
  return {rule_args, operands_, batch.requested.threads};
}

void ProgramBuilder::start_weights() {
  if (const auto& range = options.init) {
    draw_uniformly(batch, batch.weights, STREAM_WEIGHTS, (*range)[0], (*range)[1]);
    batch.fixed_parameters.impose(batch.weights, 0, batch.instances());
    ++batch.weights_version;
  }
  batch.untouched = false;
}

void ProgramBuilder::start_epoch(std::size_t epoch) {
  constexpr std::size_t period = 1U << 24U;  // of the epoch in Philox's counter; a float holds all below it
  if (objective_.dropout || objective_.noise.epoch != none)
    scalars_.fill_row(dropout_rows.epoch, static_cast<float>(epoch % period));
  if (options.rate_schedule != RateSchedule::constant || options.warm_up > 0) {
    const double share = scheduled_share(options, epoch);
    std::vector<float> rates(layout_.instances);
    for (int i = 0; i < layout_.instances; ++i) rates[i] = static_cast<float>(share * setting("rate", i));
    scalars_.set_row(RATE, rates);
  }
  if (feed_) feed_->start_epoch(epoch);
  if (args_.shuffled == 0) return;
  // All instances take the same order, and a short last sequence stays last.
  const int whole = args_.rows / args_.sequence_length / args_.shuffled;
  std::vector<int> order = Rng(batch.seed, STREAM_ORDER, 0, static_cast<int>(epoch)).order(whole);
  order.resize(args_.end / args_.shuffled, whole);
  batch.backend.upload({reinterpret_cast<const float*>(order.data()), order.size()}, order_.get(), 0);
}

bool ProgramBuilder::converged() const {
  return unfinished_row_ != none &&
         !batch.anywhere(std::ranges::count(scalars_.row(unfinished_row_), 0.0F) < layout_.instances);
}

void ProgramBuilder::save(TrainerState& state) const {
  for (const auto& [name, vectors] : vectors_) {
    if (!name.empty()) state.arrays[name] = vectors.flat(batch.plan, 0, vectors.layout().instances);
  }
  if (const std::size_t length = chain_.layout().length; length > 0) {
    std::vector<float>& chains = state.arrays["chains"] = std::vector<float>(length * layout_.instances);
    chain_.read(0, layout_.instances, [&](int instance, StridedSpan elements) {
      for (std::size_t i = 0; i < length; ++i) chains[instance * length + i] = elements[i];
    });
  }
  std::vector<float>& scalars = state.arrays["scalars"];
  scalars.resize(std::size_t{SCALARS} * layout_.instances);
  for (int number = 0; number < SCALARS; ++number) {
    if (spec_.swarms && number == LEADER) continue;  // `restore` recomputes it from the records
    const std::vector<float> values = scalars_.row(number);
    for (std::size_t i = 0; i < values.size(); ++i) scalars[i * SCALARS + number] = values[i];
  }
}

void ProgramBuilder::restore(const TrainerState& state) {
  const std::size_t count = layout_.instances;
  const std::vector<float>& scalars = array_in(state, "scalars", count * SCALARS);
  for (const auto& [name, vectors] : vectors_) {
    if (!name.empty()) array_in(state, name, vectors.layout().instances * batch.plan.summary.parameters);
  }
  if (const std::size_t length = chain_.layout().length; length > 0) {
    const std::vector<float>& chains = array_in(state, "chains", length * count);
    chain_.write(0, layout_.instances, [&](int instance, StridedSpan elements) {
      for (std::size_t i = 0; i < length; ++i) elements[i] = chains[instance * length + i];
    });
  }
  for (auto& [name, vectors] : vectors_) {
    if (name.empty()) continue;
    vectors.set_flat(batch.plan, 0, vectors.layout().instances, state.arrays.at(name));
    if (spec_.swarms && std::ranges::count(operands_.vectors, vectors.address()) > 0)
      batch.fixed_parameters.impose(vectors, 0, batch.instances(), particles);
  }
  std::vector<float> values(count);
  for (int number = 0; number < SCALARS; ++number) {
    for (std::size_t i = 0; i < count; ++i) values[i] = scalars[i * SCALARS + number];
    if (std::ranges::count(constant_rows_, number) == 0) scalars_.set_row(number, values);
  }
  if (spec_.swarms) scalars_.set_row(LEADER, leaders_of(scalars_.row(RECORD), particles));
}

void ProgramBuilder::take_over(const ProgramBuilder& earlier, const std::string& changed) {
  TrainerState state;
  earlier.save(state);
  state.arrays.erase(changed);
  // If the rules read other constants, they are other rules, to which the old rows mean something else.
  const auto is_for_rules = std::views::filter([](int row) { return row < SCALARS; });
  if (!std::ranges::equal(constant_rows_ | is_for_rules, earlier.constant_rows_ | is_for_rules))
    state.arrays.erase("scalars");
  TrainerState fresh;
  save(fresh);
  state.arrays.merge(fresh.arrays);
  restore(state);
  if (unfinished_row_ != none) start(unfinished_row_, 1);
}

void draw_uniformly(const DeviceBatch& batch, InstanceArray& vectors, int stream, float low, float high) {
  const std::size_t width = batch.plan.summary.parameters;
  const int copies = vectors.layout().instances / batch.instances();
  const bool fixes = batch.fixed_parameters.fixes_anything();
  const std::vector<float> before = fixes ? batch.weights.flat(batch.plan, 0, batch.instances()) : std::vector<float>();
  vectors.write(0, vectors.layout().instances, [&](int copy, StridedSpan elements) {
    Rng rng(batch.seed, stream, batch.global_index(0) * copies + copy);
    std::vector<float> row(width);
    for (std::size_t i = 0; i < width; ++i) row[i] = rng.between(static_cast<int>(i), low, high);
    if (fixes)
      batch.fixed_parameters.keep_fixed(copy / copies, std::span(before).subspan(copy / copies * width, width), row);
    scatter(batch.plan, row.data(), elements);
  });
}

Program::const_iterator first_pass_op(const Program& epoch) {
  return std::ranges::find_if(epoch, [](const auto& step) { return std::holds_alternative<PassOp>(step); });
}

}  // namespace fascicle::training
