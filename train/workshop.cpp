#include "train/workshop.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/fail.hpp"
#include "engine/starting_weights.hpp"

namespace fascicle::training {

using namespace engine;

namespace {

int particles_of(const TrainOptions& options, const Recipe& recipe) {
  constexpr std::size_t most = std::size_t{1} << 24U;  // a leader's number is kept in a float
  if (recipe.swarms && options.particles > most)
    fail("{} particles are too many; the limit is {}", options.particles, most);
  return recipe.swarms ? static_cast<int>(options.particles) : 1;
}

}  // namespace

Workshop::Workshop(Population& batch, const Samples& samples, const TrainOptions& options, const Recipe& recipe)
    : batch(batch),
      options(options),
      particles(particles_of(options, recipe)),
      recipe_(recipe),
      layout_(batch.layout_for(std::size_t{1} * batch.instances() * particles)),
      job_(batch.job(samples, layout_, options.sequence_length)) {
  if (particles > 1 && (samples.inputs.own || samples.targets.own)) {
    fail("{} takes samples that all instances share, as [samples, columns]", recipe.name);
  }
  if (job_.length < job_.rows && job_.length <= batch.plan.depth) {
    fail("a link has a delay of {}, which sequences of {} rows never reach; make sequence_length longer",
         batch.plan.depth, job_.length);
  }
  const double most_each = static_cast<double>(layout_.length) * (recipe.swarms ? 3 : 1) + static_cast<double>(SCALARS);
  require_memory(batch.backend, most_each * layout_.instances,
                 fmt::format("training {} vectors of weights", layout_.instances));
  job_.batch = static_cast<int>(std::min<std::size_t>(options.batch.value_or(recipe.batch), job_.end));
  job_.shuffled = options.shuffle.value_or(recipe.shuffles) && job_.batch < job_.end ? 1 : 0;
  job_.scalars = SCALARS;
  if (job_.shuffled != 0) order_ = batch.backend.allocate(job_.end);
  scalars_ = batch.backend.allocate(std::size_t{SCALARS} * scalar_stride(layout_.instances));
  operands_ = {.scalars = scalars_.get(), .order = order_.get()};
  if (!recipe.swarms) operands_.vectors.at(vectors_used_++) = batch.weights.address();
}

double Workshop::setting(const std::string& name, int instance) const {
  const auto given = options.settings.find(name);
  if (given == options.settings.end()) return std::ranges::find(recipe_.knobs, name, &Knob::name)->usual;
  const std::vector<double>& values = given->second.values;
  if (!given->second.spread) return values[values.size() == 1 ? 0 : instance];
  return values[0] * std::pow(values[1] / values[0], instance / std::max(batch.instances() - 1.0, 1.0));
}

bool Workshop::uses(const std::string& name) const {
  for (int i = 0; i < batch.instances(); ++i) {
    if (setting(name, i) != 0) return true;
  }
  return false;
}

double Workshop::updates_in_all() const {
  return static_cast<double>(options.epochs) * divide_up(job_.end, job_.batch);
}

Vectors& Workshop::add_vector(const std::string& name) {
  require_memory(batch.backend, static_cast<double>(element_count(layout_)) * (vectors_used_ + 1),
                 fmt::format("the weights and {}'s state", recipe_.name));
  Vectors& added = vectors_[name] = batch.zeros(layout_);
  operands_.vectors.at(vectors_used_++) = added.address();
  return added;
}

std::vector<float> Workshop::row(int number) const {
  std::vector<float> values(layout_.instances);
  batch.backend.download(scalars_.get(), std::size_t{1} * number * scalar_stride(layout_.instances), values);
  return values;
}

void Workshop::set_row(int number, const std::vector<float>& values) {
  batch.backend.upload(values, scalars_.get(), std::size_t{1} * number * scalar_stride(layout_.instances));
}

void Workshop::hold(int row, const std::function<double(int)>& value) {
  std::vector<float> values(layout_.instances);
  for (int i = 0; i < layout_.instances; ++i) values[i] = static_cast<float>(value(i / particles));
  set_row(row, values);
  held_rows_.push_back(row);
}

void Workshop::hold(int row, const std::string& name) {
  hold(row, [&](int instance) { return setting(name, instance); });
}

void Workshop::start(int row, float value) { set_row(row, std::vector<float>(layout_.instances, value)); }

Sweep Workshop::placed(Pass pass, const Job& job, const std::vector<int>& rules) {
  std::vector<Map> update;
  update.reserve(rules.size());
  for (const int rule : rules) update.push_back(apply(rule).map);
  return batch.sweep(std::move(pass), job, operands_, std::move(update));
}

Sweep Workshop::gradient(const std::vector<int>& rules, int tally, int repeats) {
  Job job = job_;
  job.repeats = repeats;
  return placed(gradient_pass(batch.plan, tally, options.loss, job.length), job, rules);
}

Sweep Workshop::descent() {
  Job job = job_;
  job.descends = 1;
  return placed(gradient_pass(batch.plan, TALLY_NOTHING, options.loss, job.length), job, {});
}

Sweep Workshop::loss(int tally) { return placed(loss_pass(batch.plan, tally, options.loss), job_, {}); }

Apply Workshop::apply(int rule) const { return {batch.map(rule, layout_, SCALARS), operands_, batch.wishes.threads}; }

void Workshop::shuffle(std::size_t epoch) {
  if (job_.shuffled == 0) return;
  std::vector<int> order(job_.end);
  std::iota(order.begin(), order.end(), 0);
  // All instances take the same order, and a short last sequence stays last.
  Draws draws(batch.seed, STREAM_ORDER, 0, static_cast<int>(epoch));
  for (int i = 1; i < job_.rows / job_.length; ++i) std::swap(order[i], order[draws.below(i, i + 1)]);
  batch.backend.upload({reinterpret_cast<const float*>(order.data()), order.size()}, order_.get(), 0);
}

bool Workshop::converged() const {
  return unfinished_row_ != none && std::ranges::count(row(unfinished_row_), 0.0F) == layout_.instances;
}

void Workshop::save(TrainerState& state) const {
  for (const auto& [name, vectors] : vectors_) {
    if (!name.empty()) state.arrays[name] = vectors.flat(batch.plan, 0, layout_.instances);
  }
  std::vector<float>& scalars = state.arrays["scalars"];
  scalars.resize(std::size_t{SCALARS} * layout_.instances);
  for (int number = 0; number < SCALARS; ++number) {
    const std::vector<float> values = row(number);
    for (std::size_t i = 0; i < values.size(); ++i) scalars[i * SCALARS + number] = values[i];
  }
}

void Workshop::restore(const TrainerState& state) {
  const std::size_t count = layout_.instances;
  const std::vector<float>& scalars = array_in(state, "scalars", count * SCALARS);
  for (const auto& [name, vectors] : vectors_) {
    if (!name.empty()) array_in(state, name, count * batch.plan.summary.parameters);
  }
  for (auto& [name, vectors] : vectors_) {
    if (!name.empty()) vectors.set_flat(batch.plan, 0, layout_.instances, state.arrays.at(name));
  }
  std::vector<float> values(count);
  for (int number = 0; number < SCALARS; ++number) {
    for (std::size_t i = 0; i < count; ++i) values[i] = scalars[i * SCALARS + number];
    if (std::ranges::count(held_rows_, number) == 0) set_row(number, values);
  }
}

void draw_uniformly(Vectors& vectors, const Plan& plan, std::uint64_t seed, int stream, float low, float high) {
  vectors.write(0, vectors.layout().instances, [&](int instance, Lane lane) {
    Draws draws(seed, stream, instance);
    for (const Segment& segment : plan.segments) {
      for (int i = 0; i < segment.count; ++i)
        lane[segment.position + i * segment.stride] = draws.between(segment.flat + i, low, high);
    }
  });
}

const std::vector<float>& array_in(const TrainerState& state, const std::string& name, std::size_t size) {
  const auto found = state.arrays.find(name);
  if (found == state.arrays.end()) fail("the saved state has no \"{}\": it was trained with other options", name);
  if (found->second.size() != size) {
    fail("the saved state's \"{}\" has {} values, but this batch needs {}", name, found->second.size(), size);
  }
  return found->second;
}

}  // namespace fascicle::training
