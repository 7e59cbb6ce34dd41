// The public MixedBatch, in which each instance has its own network, plan and pass.
#include "fascicle/mixed_batch.hpp"

#include <algorithm>
#include <mutex>

#include "engine/batch/device_batch.hpp"
#include "engine/batch/initial_weights.hpp"
#include "engine/batch/mixed_batch_impl.hpp"
#include "engine/network/faults.hpp"
#include "engine/runtime/parallel.hpp"
#include "engine/runtime/scope.hpp"

namespace fascicle {

using namespace engine;

MixedInstance::MixedInstance(Network given, std::uint64_t seed, int instance, std::vector<float>& vector)
    : network(with_added_links(std::move(given))), plan(compile(network, seed)) {
  vector.resize(round_up(plan.length, 4));
  const StridedSpan elements{vector.data(), 1};
  InitialWeights(network, plan).fill(Rng(seed, STREAM_WEIGHTS, instance), elements);
  if (!network.faults.empty()) {
    const auto of_another = [](const Fault& fault) { return fault.instance.value_or(0) != 0; };
    if (std::ranges::any_of(network.faults, of_another)) fail("it is one instance, but has a fault of another");
    network = network.of_instance(0);
    const auto number = static_cast<std::size_t>(instance);
    std::vector<Fault> outcomes;
    FixedParameters(network, plan, {number, number + 1}).apply_faults(0, seed, elements, outcomes);
    for (Fault& outcome : outcomes) outcome.instance.reset();
    FixedParameters::resolve(network, outcomes, 1);
  }
  // Free the host's copy of the weights and their segments. The few calls that need the segments compile the plan
  // again.
  for (Links& links : network.links) links.weights = std::vector<float>();
  plan.segments = std::vector<Segment>();
  plan.summary.groups = std::vector<LinkGroup>();
}

MixedBatch::Impl::Impl(Backend& device, std::vector<Network> networks, const BatchOptions& options)
    : Launcher(device),
      seed(options.seed),
      path{backend.info().device.name, "groups", "", backend.info().detail},
      threads_(schedule_request_of(options, backend.info()).threads) {
  if (networks.empty()) fail("a batch needs at least one instance");
  if (options.device == "reference") fail("the reference takes one network at a time; give each to a Batch");
  if (options.schedule == "fused" || options.variant != "auto") {
    fail("networks of different topologies are never fused, as that would compile a kernel for each");
  }
  if (options.episodes > 0)
    fail("networks of different topologies have one state each; use rollout for several episodes");
  const std::vector<std::vector<float>> vectors = compile_all(std::move(networks));
  const std::scoped_lock lock(*stream_order);
  place_weights(vectors);
  awake_ = InstanceArray(backend, {instances(), 1, 1, 0}, threads_);
  masked_zero.emplace(backend, awake_, threads_);
}

void MixedBatch::Impl::evaluate(const Samples& samples, const View& inputs, const View& targets,
                                const MutableView& results) {
  if (samples.inputs.patches || samples.targets.patches) fail("networks of different topologies take no patches");
  const CapturableLock lock(*stream_order);
  const bool runs = samples.targets.count == 0;
  auto found = prepared_.find(samples);
  if (found == prepared_.end()) {
    constexpr std::size_t max_kept = 3;  // few, because on a GPU each has its own copy of the tables
    if (prepared_.size() == max_kept) prepared_.clear();
    found = prepared_.emplace(samples, prepare(samples)).first;
  }
  Call call = data_.in(backend, samples, inputs, targets);
  call.outputs = outputs_.out(backend, results);
  call.clock = runs ? clock_ : 0;
  call.epoch = draws_ ? calls_++ : 0;
  path.lanes = name_of(found->second.lanes);
  launch(found->second.task, call);
  if (runs) clock_ += samples.inputs.count;
  outputs_.back(backend, results);
}

Rollout MixedBatch::Impl::rollout(const Environment& environment, const RolloutOptions& options) {
  const Episodes episodes(World::of(environment), options);
  episodes.world->require_fit(first_plan().inputs, first_plan().outputs.size());
  const auto prepare_episodes = [&]() -> Rollouts::Prepared {
    const auto lower = [&](const Plan& plan) { return episode_pass(plan, *episodes.world, episodes.record); };
    const auto [task, lanes] = prepare(with_passes(lower), episodes.pass_args());
    return {task, {path.device, path.schedule, name_of(lanes), path.detail}};
  };
  return rollouts_.run(*this, instances(), episodes, options, prepare_episodes, path);
}

std::vector<float> MixedBatch::Impl::vector_of(int instance) const {
  std::vector<float> vector(members_[instance].length);
  backend.download(weights_.get(), members_[instance].weights, vector);
  return vector;
}

void MixedBatch::Impl::set_vector(int instance, std::span<const float> vector) {
  backend.upload(vector, weights_.get(), members_[instance].weights);
}

std::vector<std::vector<float>> MixedBatch::Impl::compile_all(std::vector<Network> networks) {
  constexpr int between_polls = 1024;
  const auto count = static_cast<int>(networks.size());
  compiled.resize(count);
  std::vector<std::vector<float>> vectors(count);
  for (int first = 0; first < count; first += between_polls) {
    poll();
    for_each_index(first, std::min(count, first + between_polls), count > 16 ? threads_ : 1, [&](int i) {
      try {
        compiled[i] = MixedInstance(std::move(networks[i]), seed, i, vectors[i]);
      } catch (const Error& error) {
        fail("network {}: {}", i, error.what());
      }
    });
  }
  for (int i = 0; i < count; ++i) {
    const Plan& plan = compiled[i].plan;
    if (plan.inputs == first_plan().inputs && plan.outputs.size() == first_plan().outputs.size()) continue;
    fail("network {} has {} inputs and {} outputs, but network 0 has {} and {}", i, plan.inputs, plan.outputs.size(),
         first_plan().inputs, first_plan().outputs.size());
  }
  return vectors;
}

void MixedBatch::Impl::place_weights(const std::vector<std::vector<float>>& vectors) {
  std::vector<float> all;
  std::size_t history = 0;
  for (int i = 0; i < instances(); ++i) {
    const Plan& plan = compiled[i].plan;
    members_.push_back({.length = plan.length, .max_delay = plan.max_delay, .weights = all.size(), .history = history});
    draws_ = draws_ || plan.draws;
    all.insert(all.end(), vectors[i].begin(), vectors[i].end());
    history += std::size_t{1} * plan.max_delay * plan.history_width;
  }
  remembers_ = history > 0;
  require_memory(backend, static_cast<double>(all.size() + history), fmt::format("{} networks", instances()));
  weights_ = backend.allocate(all.size());
  history_ = backend.allocate(history);
  backend.upload(all, weights_.get(), 0);
}

std::vector<MixedPass> MixedBatch::Impl::with_passes(const std::function<Pass(const Plan&)>& lower) const {
  std::vector<MixedPass> members = members_;
  for_each_index(0, instances(), instances() > 16 ? threads_ : 1,
                 [&](int i) { members[i].pass = std::make_shared<const Pass>(lower(compiled[i].plan)); });
  return members;
}

MixedBatch::Impl::Prepared MixedBatch::Impl::prepare(const Samples& samples) {
  const bool runs = samples.targets.count == 0;
  std::vector<MixedPass>& members = runs ? running_ : measuring_;
  if (members.empty())
    members =
        with_passes([&](const Plan& plan) { return runs ? inference_pass(plan, {}) : loss_pass(plan, {{1}, {1}}); });
  PassArgs args =
      make_pass_args(samples, first_plan().inputs, static_cast<int>(first_plan().outputs.size()), remembers_);
  args.zero_history = runs ? 0 : 1;
  return prepare(members, args);
}

MixedBatch::Impl::Prepared MixedBatch::Impl::prepare(const std::vector<MixedPass>& members, PassArgs args) {
  args.weights = {instances(), 0, 1, 1};
  args.loss_terms = args.outputs;
  set_seed(args, seed);
  const MixedPlacement placement = backend.place_mixed(members, args);
  args.slice_size = placement.slice_size;
  args.slices = divide_up(args.minibatch, args.slice_size);
  const Operands operands{.vectors = {weights_.get(), awake_.address()}, .history = history_.get()};
  return {backend.prepare(MixedPassOp{members, args, operands, threads_}), placement.lanes};
}

MixedBatch::MixedBatch(MixedBatch&&) noexcept = default;
MixedBatch& MixedBatch::operator=(MixedBatch&&) noexcept = default;
MixedBatch::~MixedBatch() = default;

std::vector<float> MixedBatch::run(View inputs) {
  std::vector<float> outputs = outputs_for(inputs, instances(), input_count(), output_count());
  run(inputs, outputs);
  return outputs;
}

void MixedBatch::run(View inputs, MutableView outputs) {
  const Rows rows = rows_of(inputs, impl_->instances(), impl_->first_plan().inputs, "the inputs");
  require_shape(outputs, {instances(), static_cast<std::size_t>(rows.count), output_count()}, "the outputs");
  if (rows.count > 0) impl_->evaluate({rows, {}}, inputs, {}, outputs);
}

void MixedBatch::step(View inputs, MutableView outputs) {
  const auto [from, to] = as_run(inputs, outputs, instances(), input_count(), output_count());
  run(from, to);
}

Rollout MixedBatch::rollout(const Environment& environment, const RolloutOptions& options) {
  return impl_->rollout(environment, options);
}

void MixedBatch::reset() { reset(std::vector<std::uint8_t>(instances(), 1)); }

void MixedBatch::reset(std::span<const std::uint8_t> mask) {
  const std::scoped_lock lock(*impl_->stream_order);
  impl_->masked_zero->erase(mask);
}

void MixedBatch::reset(View mask) {
  const CapturableLock lock(*impl_->stream_order);
  impl_->masked_zero->erase(mask);
}

std::vector<float> MixedBatch::loss(View inputs, View targets) {
  std::vector<float> mse(instances());
  loss(inputs, targets, mse);
  return mse;
}

void MixedBatch::loss(View inputs, View targets, MutableView errors) {
  const Samples samples = samples_of(impl_->first_plan(), impl_->instances(), inputs, targets);
  if (samples.targets.count == 0) fail("the loss of networks of different topologies needs targets");
  require_shape(errors, {instances()}, "the errors");
  impl_->evaluate(samples, inputs, targets, errors);
}

std::vector<float> MixedBatch::parameters(std::size_t instance) const {
  const int i = checked_instance(instance, instances());
  const Plan plan = compile(impl_->compiled[i].network, impl_->seed);
  std::vector<float> row(plan.summary.parameters);
  const std::scoped_lock lock(*impl_->stream_order);
  gather(plan, {impl_->vector_of(i).data(), 1}, row.data());
  return row;
}

void MixedBatch::set_parameters(std::size_t instance, View parameters) {
  const int i = checked_instance(instance, instances());
  const Network& network = impl_->compiled[i].network;
  const Plan plan = compile(network, impl_->seed);
  std::vector<float> vector(plan.length);
  scatter(plan, host_rows(parameters, 1, plan.summary.parameters, "the parameters").data(), {vector.data(), 1});
  FixedParameters(network, plan, {.whole = 1}).impose(0, {vector.data(), 1});
  const std::scoped_lock lock(*impl_->stream_order);
  impl_->set_vector(i, vector);
}

void MixedBatch::wait() {
  const std::scoped_lock lock(*impl_->stream_order);
  impl_->backend.wait();
}

Network MixedBatch::network(std::size_t instance) const {
  const std::vector<float> row = parameters(instance);
  return impl_->compiled[instance].network.with_parameters(row);
}

std::size_t MixedBatch::instances() const { return impl_->compiled.size(); }

std::size_t MixedBatch::input_count() const { return impl_->first_plan().inputs; }

std::size_t MixedBatch::output_count() const { return impl_->first_plan().outputs.size(); }

Path MixedBatch::path() const { return impl_->path; }

}  // namespace fascicle
