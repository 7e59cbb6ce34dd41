// The public Batch: each call checks its arguments, finds or prepares a program, and launches it.
#include "fascicle/batch.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <tuple>
#include <utility>

#include "engine/batch/batch_impl.hpp"
#include "engine/runtime/fail.hpp"
#include "engine/runtime/host_memory.hpp"

namespace fascicle {

using namespace engine;

Batch::Impl::Impl(Backend& device, Network given, const BatchOptions& options)
    : DeviceBatch(device, std::move(given), options),
      made_with(options),
      history(zeros({instances(), state_length(), weights.layout().interleave, 0})) {
  const std::scoped_lock lock(*stream_order);
  made_with.parameters = {};
  start_weights(options);
}

int Batch::Impl::state_length() const {
  const double episodes = std::max(1.0, static_cast<double>(made_with.episodes));
  if (episodes * std::max(plan.max_delay * plan.history_width, 1) > std::numeric_limits<int>::max() / 2.0)
    fail("{} episodes are too many for the state of this network", made_with.episodes);
  if (has_episode_states() && reference) fail("the reference keeps one state for each instance; leave out episodes");
  require_memory(backend, episodes * instances() * plan.max_delay * plan.history_width, "the state");
  return static_cast<int>(episodes) * plan.max_delay * plan.history_width;
}

Pass Batch::Impl::pass_for(const Request& request) const {
  const auto& [purpose, samples, objective] = request;
  switch (purpose) {
    case Purpose::run: return has_episode_states() ? stepping_pass(plan, samples) : inference_pass(plan, samples);
    case Purpose::loss: return loss_pass(plan, samples);
    case Purpose::gradient: return gradient_pass(plan, samples, Metric::none, objective, samples.inputs.count);
    default: return backward_pass(plan, samples, purpose == Purpose::backward_to_inputs);
  }
}

Batch::Impl::Prepared Batch::Impl::prepare(const Request& request) {
  Pass pass = pass_for(request);
  PassArgs sizes = pass_args(request.samples, weights.layout(), pass.persistent > 0 ? 1 : SIZE_MAX);
  if (request.purpose == Purpose::run) sizes.zero_history = 0;
  if (request.purpose >= Purpose::backward) sizes.stored_columns = plan.inputs;
  Operands operands{.vectors = {weights.address()}, .history = history.address()};
  if (request.purpose >= Purpose::gradient) {
    require_memory(backend, 2.0 * instances() * plan.length, "the weights and their gradient");
    if (!gradient) gradient = zeros(layout_for());
    operands.vectors[1] = gradient->address();
  }
  PassOp placed = pass_op(std::move(pass), sizes, operands, {}, operands.vectors[GRADIENT] == nullptr);
  if (placed.placement.streams_bf16) {
    if (!rounded_weights) rounded_weights.emplace(*this);
    placed.operands.vectors[1] = rounded_weights->address();
  }
  return {engine::prepare(backend, {placed}), backend.describe(placed.placement), placed.placement.streams_bf16};
}

void Batch::Impl::evaluate(const Request& request, Call call) {
  call.epoch = next_epoch();
  auto found = prepared.find(request);
  if (found == prepared.end()) {
    constexpr std::size_t max_kept = 16;
    if (prepared.size() == max_kept) prepared.clear();
    found = prepared.emplace(request, prepare(request)).first;
  }
  path = found->second.path;
  found->second.reads_rounded_weights ? rounded_weights->launch(found->second.task, call)
                                      : launch(found->second.task, call);
}

void Batch::Impl::run(const View& from, const Rows& rows, const MutableView& to) {
  if (rows.count == 0) return;
  const CapturableLock lock(*stream_order);
  const bool step = rows.count == 1 && rows.own;
  evaluate({Purpose::run, {rows, {}}},
           {.inputs = data.inputs.in(backend, from, step), .outputs = outputs.out(backend, to, step), .clock = clock});
  advance_clock(rows.count);
  outputs.back(backend, to);
}

void Batch::Impl::advance_clock(int steps) {
  if (plan.max_delay == 0 || has_episode_states() || steps % plan.max_delay == 0) return;
  if (!was_captured()) {
    clock = (clock + steps) % plan.max_delay;
    return;
  }
  // A caller's graph holds the clock's value at the capture. From then on the clock stands still and the history
  // rotates.
  const Layout& layout = history.layout();
  backend.rotate_rows(history.address(), packet_count(layout), plan.max_delay,
                      std::size_t{1} * plan.history_width * layout.interleave, steps % plan.max_delay);
}

void Batch::Impl::deliver(const InstanceArray& vectors, const MutableView& to) {
  if (to.memory != Memory::host)
    return pack(vectors.layout(), vectors.address(), StagingBuffer().out(backend, to), false, false);
  vectors.read(0, instances(), [&](int instance, StridedSpan elements) {
    gather(plan, elements, to.data + instance * plan.summary.parameters);
  });
}

void Batch::Impl::deliver_gradient(const MutableView& to) {
  if (!fixed_parameters.fixes_anything()) return deliver(*gradient, to);
  std::vector<float> rows = gradient->flat(plan, 0, instances());
  const std::size_t width = plan.summary.parameters;
  for (int i = 0; i < instances(); ++i) fixed_parameters.keep_fixed(i, {}, std::span(rows).subspan(i * width, width));
  if (to.memory != Memory::host) return backend.upload(rows, StagingBuffer().out(backend, to), 0);
  std::ranges::copy(rows, to.data);
}

MaskedZero& Batch::Impl::masked_zero(std::size_t entries) {
  const int parts =
      made_with.episodes > 0 && entries == instances() * made_with.episodes ? static_cast<int>(made_with.episodes) : 1;
  return masked_zeros.try_emplace(parts, backend, history, requested.threads, parts).first->second;
}

std::size_t Batch::Impl::ring_position(std::size_t i) const {
  if (has_episode_states()) return i;
  return (clock + plan.max_delay - 1 - i / plan.history_width) % plan.max_delay * plan.history_width +
         i % plan.history_width;
}

std::vector<float> Batch::Impl::state(int first, int end) const {
  const std::scoped_lock lock(*stream_order);
  const std::size_t width = history.layout().length;
  std::vector<float> rows((end - first) * width);
  history.read(first, end, [&](int instance, StridedSpan elements) {
    for (std::size_t i = 0; i < width; ++i) rows[(instance - first) * width + i] = elements[ring_position(i)];
  });
  return rows;
}

void Batch::Impl::set_state(int first, int end, const View& rows) {
  const std::scoped_lock lock(*stream_order);
  const std::size_t width = history.layout().length;
  const std::span<const float> values = host_rows(rows, end - first, width, "the state");
  const std::size_t pitch = values.size() == width ? 0 : width;
  history.write(first, end, [&](int instance, StridedSpan elements) {
    for (std::size_t i = 0; i < width; ++i) elements[ring_position(i)] = values[(instance - first) * pitch + i];
  });
}

void Batch::Impl::set_parameters(int first, int end, const View& rows) {
  const bool shared = weights.layout().broadcast != 0;
  if (shared && end - first != instances()) fail("the instances share their parameters; set them for all at once");
  const std::scoped_lock lock(*stream_order);
  const std::size_t count = shared ? 1 : end - first;
  if (shared) end = weights.layout().interleave;
  if (rows.memory == Memory::host || (!shared && end - first != instances())) {
    set_weights(first, end, host_rows(rows, count, plan.summary.parameters, "the parameters"));
  } else {
    require_rows(rows, count, plan.summary.parameters, "the parameters");
    pack(weights.layout(), weights.address(), StagingBuffer().in(backend, rows),
         rows.shape.count() == plan.summary.parameters, true);
    fixed_parameters.impose(weights, 0, end);
    ++weights_version;
  }
  untouched = false;
}

void Batch::Impl::select(std::span<const std::size_t> indices) {
  if (part.whole > indices.size() && std::cmp_equal(indices.size(), instances()))
    fail("a part of a job cannot select among the job's instances");
  if (std::cmp_not_equal(indices.size(), instances()))
    fail("there are {} indices for {} instances", indices.size(), instances());
  std::vector<int> sources;
  for (const std::size_t index : indices) sources.push_back(checked(index));
  const std::scoped_lock lock(*stream_order);
  const Buffer table = upload_table(backend, sources);
  history.select(table.get());
  const std::size_t leader = best();
  if (const auto copy = std::ranges::find(indices, leader); copy != indices.end() && indices[leader] != leader)
    set_best(copy - indices.begin());
  if (weights.layout().broadcast != 0) return;
  if (fixed_parameters.has_faults()) {  // they stay with their instances, so only the parameters may move
    set_weights(0, instances(), rows_at(weights.flat(plan, 0, instances()), indices));
  } else {
    weights.select(table.get());
    ++weights_version;
  }
  untouched = false;
}

void Batch::Impl::set_input_scaling(std::vector<Scale> scaling) {
  network.input_scaling = std::move(scaling);
  plan = compile(network, seed);
  prepared.clear();
  rollouts.clear();
}

Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

std::vector<float> Batch::run(View inputs) {
  std::vector<float> outputs = outputs_for(inputs, instances(), impl_->plan.inputs, impl_->plan.outputs.size());
  run(inputs, outputs);
  return outputs;
}

void Batch::run(View inputs, MutableView outputs) {
  if (impl_->has_episode_states()) fail("a recurrent batch with episodes takes one time step at a time; use step");
  const Rows rows = rows_of(inputs, impl_->instances(), impl_->plan.inputs, "the inputs");
  require_shape(outputs, {instances(), static_cast<std::size_t>(rows.count), impl_->plan.outputs.size()},
                "the outputs");
  if (impl_->reference) return run_reference(*this, inputs, rows, outputs, impl_->next_key());
  impl_->run(inputs, rows, outputs);
}

void Batch::step(View inputs, MutableView outputs) {
  const std::size_t episodes = options().episodes;
  const auto [from, to] =
      as_run(inputs, outputs, instances(), impl_->plan.inputs, impl_->plan.outputs.size(), episodes);
  if (!impl_->has_episode_states()) return run(from, to);
  impl_->run(from, {static_cast<int>(episodes), true}, to);
}

Rollout Batch::rollout(const Environment& environment, const RolloutOptions& options) {
  Impl& self = *impl_;
  const Episodes episodes(World::of(environment), options);
  episodes.world->require_fit(self.plan.inputs, self.plan.outputs.size());
  if (self.reference) return reference_rollout(*this, episodes, options);
  const auto prepare = [&]() -> Rollouts::Prepared {
    const PassOp placed = episodes_op(self, episodes);
    return {engine::prepare(self.backend, {placed}), self.backend.describe(placed.placement)};
  };
  return self.rollouts.run(self, self.instances(), episodes, options, prepare, self.path);
}

void Batch::select(std::span<const std::size_t> indices) { impl_->select(indices); }

void Batch::reset() { reset(std::vector<std::uint8_t>(instances(), 1)); }

void Batch::reset(const std::vector<bool>& mask) { reset(std::vector<std::uint8_t>(mask.begin(), mask.end())); }

void Batch::reset(std::span<const std::uint8_t> mask) {
  const std::scoped_lock lock(*impl_->stream_order);
  impl_->masked_zero(mask.size()).erase(mask);
}

void Batch::reset(View mask) {
  const CapturableLock lock(*impl_->stream_order);
  impl_->masked_zero(mask.shape.count()).erase(mask);
}

std::vector<float> Batch::loss(View inputs, View targets) {
  std::vector<float> mse(instances());
  loss(inputs, targets, mse);
  return mse;
}

void Batch::loss(View inputs, View targets, MutableView errors) {
  Impl& self = *impl_;
  const Samples samples = samples_of(self.plan, self.instances(), inputs, targets);
  require_shape(errors, {instances()}, "the errors");
  if (self.reference) return reference_loss(*this, inputs, targets, samples, errors, self.next_key());
  const CapturableLock lock(*self.stream_order);
  Call call = self.data.in(self.backend, samples, inputs, targets);
  call.outputs = self.outputs.out(self.backend, errors);
  self.evaluate({Impl::Purpose::loss, samples}, call);
  self.outputs.back(self.backend, errors);
}

std::vector<float> Batch::gradient(View inputs, View targets, Loss loss, double quantile) {
  require_host_memory(1.0 * impl_->instances() * impl_->plan.length, "the gradient");
  std::vector<float> rows(instances() * impl_->plan.summary.parameters);
  gradient(inputs, targets, rows, loss, quantile);
  return rows;
}

void Batch::gradient(View inputs, View targets, MutableView to, Loss loss, double quantile) {
  Impl& self = *impl_;
  require_shape(to, {instances(), self.plan.summary.parameters}, "the gradients");
  const Samples samples = samples_of(self.plan, self.instances(), inputs, targets);
  check_objective({loss, quantile});
  const Impl::Request request{Impl::Purpose::gradient, samples, {loss, quantile}};
  if (self.reference) {
    std::ignore = self.pass_for(request);  // throws if the network has no such gradient
    return self.backend.upload(reference_gradient(*this, inputs, targets, samples, request.objective, self.next_key()),
                               StagingBuffer().out(self.backend, to), 0);
  }
  const std::scoped_lock lock(*self.stream_order);
  self.evaluate(request, self.data.in(self.backend, samples, inputs, targets));
  self.deliver_gradient(to);
}

void Batch::backward(View inputs, View by_outputs, MutableView by_parameters, MutableView by_inputs) {
  Impl& self = *impl_;
  const Rows rows = rows_of(inputs, self.instances(), self.plan.inputs, "the inputs");
  if (rows.count == 0) fail("there are no samples");
  const auto count = static_cast<std::size_t>(rows.count);
  const bool to_inputs = by_inputs.data != nullptr;
  require_shape(by_outputs, {instances(), count, self.plan.outputs.size()}, "the derivatives by the outputs");
  require_shape(by_parameters, {instances(), self.plan.summary.parameters}, "the derivatives by the parameters");
  if (to_inputs) {
    require_shape(by_inputs, {instances(), count, static_cast<std::size_t>(self.plan.inputs)},
                  "the derivatives by the inputs");
  }
  const Samples samples{rows, {rows.count, true}};
  const Impl::Request request{to_inputs ? Impl::Purpose::backward_to_inputs : Impl::Purpose::backward, samples};
  if (self.reference) {
    std::ignore = self.pass_for(request);  // throws if the network has no such derivative
    return reference_backward(*this, inputs, by_outputs, samples, by_parameters, by_inputs, self.next_key());
  }
  const std::scoped_lock lock(*self.stream_order);
  Call call = self.data.in(self.backend, samples, inputs, by_outputs);
  if (to_inputs) call.outputs = self.outputs.out(self.backend, by_inputs);
  self.evaluate(request, call);
  if (to_inputs) self.outputs.back(self.backend, by_inputs);
  self.deliver_gradient(by_parameters);
}

std::vector<float> Batch::parameters() const {
  const std::scoped_lock lock(*impl_->stream_order);
  return impl_->weights.flat(impl_->plan, 0, impl_->instances());
}

std::vector<float> Batch::parameters(std::size_t instance) const {
  const int i = impl_->checked(instance);
  const std::scoped_lock lock(*impl_->stream_order);
  return impl_->weights.flat(impl_->plan, i, i + 1);
}

void Batch::copy_parameters(MutableView to) const {
  Impl& self = *impl_;
  require_shape(to, {instances(), self.plan.summary.parameters}, "the parameters");
  const std::scoped_lock lock(*self.stream_order);
  self.deliver(self.weights, to);
}

void Batch::set_parameters(View parameters) { impl_->set_parameters(0, impl_->instances(), parameters); }

void Batch::set_parameters(std::size_t instance, View parameters) {
  const int i = impl_->checked(instance);
  impl_->set_parameters(i, i + 1, parameters);
}

std::vector<float> Batch::state() const { return impl_->state(0, impl_->instances()); }

std::vector<float> Batch::state(std::size_t instance) const {
  const int i = impl_->checked(instance);
  return impl_->state(i, i + 1);
}

void Batch::set_state(View state) { impl_->set_state(0, impl_->instances(), state); }

void Batch::set_state(std::size_t instance, View state) {
  const int i = impl_->checked(instance);
  impl_->set_state(i, i + 1, state);
}

void Batch::wait() {
  const std::scoped_lock lock(*impl_->stream_order);
  impl_->backend.wait();
}

const Network& Batch::network() const { return impl_->network; }

std::size_t Batch::instances() const { return impl_->instances(); }

const BatchOptions& Batch::options() const { return impl_->made_with; }

Path Batch::path() const { return impl_->path; }

std::size_t Batch::best() const { return impl_->best(); }

void Batch::set_best(std::size_t instance) {
  impl_->set_best(checked_instance(instance, impl_->part.whole));
  impl_->search_best.reset();
}

}  // namespace fascicle
