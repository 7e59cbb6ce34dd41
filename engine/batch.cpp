#include "fascicle/batch.hpp"

#include <algorithm>
#include <utility>

#include "engine/batch_impl.hpp"
#include "engine/fail.hpp"
#include "engine/starting_weights.hpp"

namespace fascicle {

using namespace engine;

namespace {

/// Checks that the array is on the host and has a row of `width` for each of `count` instances, or one for all.
std::span<const float> host_rows(const View& rows, std::size_t count, std::size_t width, std::string_view name) {
  if (rows.memory != Memory::host) fail("{} must be given on the host", name);
  const Shape& shape = rows.shape;
  const bool shaped = shape.rank() == 1 || (shape.rank() == 2 && shape[1] == width);
  if (!shaped || (shape.count() != width && shape.count() != count * width)) {
    fail("{0} must have the shape [{1}] or [{2}, {1}], not {3}", name, width, count, to_string(shape));
  }
  return {rows.data, shape.count()};
}

void require_shape(const View& array, const Shape& shape, std::string_view name) {
  if (array.shape == shape || (array.shape.rank() == 1 && array.shape.count() == shape.count())) return;
  fail("{} have the shape {}, but must be {}", name, to_string(array.shape), to_string(shape));
}

}  // namespace

Batch::Impl::Impl(Network given, const BatchOptions& options)
    : Population(std::move(given), options),
      made_with(options),
      history(zeros({instances(), plan.depth * plan.width, weights.layout().interleave, 0})) {
  made_with.parameters = {};
  start_weights(options);
}

void Batch::Impl::start_weights(const BatchOptions& options) {
  const bool shared = options.shared_weights;
  const auto own = [](const Fault& fault) {
    return fault.instance || fault.kind == Fault::Kind::flip || fault.kind == Fault::Kind::noise;
  };
  if (shared && std::ranges::any_of(network.faults, own)) {
    fail("instances that share their weights cannot have faults of their own, nor flips or noise");
  }
  std::span<const float> given;
  untouched = options.parameters.data == nullptr;
  if (!untouched) given = host_rows(options.parameters, shared ? 1 : instances(), given_parameters, "the parameters");
  const std::size_t pitch = given.size() == given_parameters ? 0 : given_parameters;
  const std::size_t added = plan.summary.parameters - given_parameters;
  std::optional<StartingWeights> starting;
  if (untouched || added > 0) starting.emplace(network, plan);
  const std::size_t first_added = added > 0 ? Outline(network).weights - added : 0;

  const int count = shared ? weights.layout().interleave : instances();
  std::vector<std::vector<Fault>> outcomes(damage.has_faults() ? count : 0);
  weights.write(0, count, [&](int instance, Lane lane) {
    if (starting) starting->fill(Draws(seed, STREAM_WEIGHTS, shared ? 0 : instance), lane);
    if (!untouched) scatter(plan, given.data() + instance * pitch, lane, first_added, added);
    if (damage.has_faults()) damage.inflict(instance, seed, lane, outcomes[instance]);
  });
  if (!damage.has_faults()) return;
  const std::vector<Fault> asked = network.faults;
  Damage::resolve(network, outcomes);
  if (network.faults == asked) return;
  damage = Damage(network, plan, instances());
  if (added > 0) damage.impose(weights, 0, count);
}

Batch::Impl::Prepared Batch::Impl::prepare(const Sweep& sweep) {
  return {engine::prepare(backend, {sweep}), describe(sweep.placement, backend.info())};
}

void Batch::Impl::evaluate(Purpose purpose, const Samples& samples, const Call& call) {
  auto found = prepared.find({purpose, samples});
  if (found == prepared.end()) {
    constexpr std::size_t most_kept = 16;
    if (prepared.size() == most_kept) prepared.clear();
    Job sizes = job(samples, weights.layout());
    sizes.fresh = purpose == Purpose::run ? 0 : 1;
    Pass pass = purpose == Purpose::run ? run_pass(plan, samples) : loss_pass(plan, samples, TALLY_MSE, Loss::mse);
    const Operands operands{.vectors = {weights.address()}, .history = history.address()};
    found = prepared.emplace(std::pair(purpose, samples), prepare(sweep(std::move(pass), sizes, operands))).first;
  }
  path = found->second.path;
  launch(found->second.task, call);
}

void Batch::Impl::run(const View& from, const Rows& rows, const MutableView& to) {
  if (rows.count == 0) return;
  evaluate(Purpose::run, {rows, {}},
           {.inputs = data.inputs.in(backend, from), .outputs = outputs.out(backend, to), .clock = clock});
  if (plan.depth > 0) clock = (clock + rows.count) % plan.depth;
  outputs.back(backend, to);
}

int Batch::Impl::checked(std::size_t instance) const {
  if (std::cmp_greater_equal(instance, instances())) {
    fail("there is no instance {}; they go from 0 to {}", instance, instances() - 1);
  }
  return static_cast<int>(instance);
}

std::size_t Batch::Impl::ring_position(std::size_t i) const {
  return (clock + plan.depth - 1 - i / plan.width) % plan.depth * plan.width + i % plan.width;
}

std::vector<float> Batch::Impl::state(int first, int end) const {
  const std::size_t width = history.layout().length;
  std::vector<float> rows((end - first) * width);
  history.read(first, end, [&](int instance, Lane lane) {
    for (std::size_t i = 0; i < width; ++i) rows[(instance - first) * width + i] = lane[ring_position(i)];
  });
  return rows;
}

void Batch::Impl::set_state(int first, int end, const View& rows) {
  const std::size_t width = history.layout().length;
  const std::span<const float> values = host_rows(rows, end - first, width, "the state");
  const std::size_t pitch = values.size() == width ? 0 : width;
  history.write(first, end, [&](int instance, Lane lane) {
    for (std::size_t i = 0; i < width; ++i) lane[ring_position(i)] = values[(instance - first) * pitch + i];
  });
}

void Batch::Impl::set_parameters(int first, int end, const View& rows) {
  const bool shared = weights.layout().shared != 0;
  if (shared && end - first != instances()) fail("the instances share their parameters; set them for all at once");
  const std::span<const float> values =
      host_rows(rows, shared ? 1 : end - first, plan.summary.parameters, "the parameters");
  untouched = false;
  set_weights(first, shared ? weights.layout().interleave : end, values);
}

Batch::Batch(Network network, const BatchOptions& options)
    : impl_(std::make_unique<Impl>(std::move(network), options)) {}
Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

std::vector<float> Batch::run(View inputs) {
  const auto rows =
      static_cast<std::size_t>(rows_of(inputs, impl_->instances(), impl_->plan.inputs, "the inputs").count);
  const Shape shape{instances(), rows, impl_->plan.outputs.size()};
  require_memory(open_backend("cpu"), static_cast<double>(shape.count()), "outputs of " + to_string(shape));
  std::vector<float> outputs(shape.count());
  run(inputs, outputs);
  return outputs;
}

void Batch::run(View inputs, MutableView outputs) {
  const Rows rows = rows_of(inputs, impl_->instances(), impl_->plan.inputs, "the inputs");
  require_shape(outputs, {instances(), static_cast<std::size_t>(rows.count), impl_->plan.outputs.size()},
                "the outputs");
  if (impl_->reference) return run_reference(*this, inputs, rows, outputs, impl_->seed);
  impl_->run(inputs, rows, outputs);
}

void Batch::step(View inputs, MutableView outputs) {
  const auto columns = static_cast<std::size_t>(impl_->plan.inputs);
  require_shape(inputs, {instances(), columns}, "a step's inputs");
  require_shape(outputs, {instances(), impl_->plan.outputs.size()}, "a step's outputs");
  if (inputs.patches) fail("a step takes no patches; use run");
  run({inputs.data, {instances(), 1, columns}, inputs.memory}, {outputs.data, {outputs.shape.count()}, outputs.memory});
}

void Batch::reset() { reset(std::vector<std::uint8_t>(instances(), 1)); }

void Batch::reset(const std::vector<bool>& mask) { reset(std::vector<std::uint8_t>(mask.begin(), mask.end())); }

void Batch::reset(std::span<const std::uint8_t> mask) {
  Impl& self = *impl_;
  if (mask.size() != instances()) fail("the mask has {} entries, but there are {} instances", mask.size(), instances());
  if (self.plan.depth == 0) return;
  if (!self.reset_mask) {
    Scalars flags(self.backend, 1, self.instances());
    const Operands operands{.vectors = {self.history.address()}, .scalars = flags.address()};
    self.reset_task =
        self.backend.prepare(Apply{self.map(forget_rule, self.history.layout(), 1), operands, self.wishes.threads});
    self.reset_mask = std::move(flags);
  }
  self.reset_flags.assign(mask.begin(), mask.end());
  self.reset_mask->set_row(0, self.reset_flags);
  self.launch(self.reset_task, {});
}

std::vector<float> Batch::loss(View inputs, View targets) {
  std::vector<float> errors(instances());
  loss(inputs, targets, errors);
  return errors;
}

void Batch::loss(View inputs, View targets, MutableView errors) {
  Impl& self = *impl_;
  const Samples samples = samples_of(self.plan, self.instances(), inputs, targets);
  require_shape(errors, {instances()}, "the errors");
  if (self.reference) return reference_loss(*this, inputs, targets, samples, errors, self.seed);
  Call call = self.data.in(self.backend, samples, inputs, targets);
  call.outputs = self.outputs.out(self.backend, errors);
  self.evaluate(Impl::Purpose::loss, samples, call);
  self.outputs.back(self.backend, errors);
}

std::vector<float> Batch::gradient(View inputs, View targets, Loss loss) {
  Impl& self = *impl_;
  const Samples samples = samples_of(self.plan, self.instances(), inputs, targets);
  const Job job = self.job(samples, self.weights.layout());
  Pass pass = gradient_pass(self.plan, samples, TALLY_NOTHING, loss, job.length);
  if (self.reference) return reference_gradient(*this, inputs, targets, samples, loss, self.seed);
  require_memory(self.backend, 2.0 * self.instances() * self.plan.length, "the weights and their gradient");
  const Vectors gradient = self.zeros(self.layout_for(instances()));
  const Impl::Prepared prepared =
      self.prepare(self.sweep(std::move(pass), job, {.vectors = {self.weights.address(), gradient.address()}}));
  self.path = prepared.path;
  self.launch(prepared.task, self.data.in(self.backend, samples, inputs, targets));
  std::vector<float> rows = gradient.flat(self.plan, 0, self.instances());
  const std::size_t width = self.plan.summary.parameters;
  for (int i = 0; i < self.instances(); ++i) self.damage.keep_fixed(i, {}, std::span(rows).subspan(i * width, width));
  return rows;
}

std::vector<float> Batch::parameters() const { return impl_->weights.flat(impl_->plan, 0, impl_->instances()); }

std::vector<float> Batch::parameters(std::size_t instance) const {
  const int i = impl_->checked(instance);
  return impl_->weights.flat(impl_->plan, i, i + 1);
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

void Batch::wait() { impl_->backend.wait(); }

const Network& Batch::network() const { return impl_->network; }

std::size_t Batch::instances() const { return impl_->instances(); }

const BatchOptions& Batch::options() const { return impl_->made_with; }

Path Batch::path() const { return impl_->path; }

std::size_t Batch::best() const { return impl_->best; }

void Batch::set_best(std::size_t instance) { impl_->best = impl_->checked(instance); }

}  // namespace fascicle
