#include "train/program_builder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/runtime/fail.hpp"
#include "engine/runtime/rng.hpp"

namespace fascicle::training {

using namespace engine;

namespace {

int particles_of(const TrainOptions& options, const Recipe& recipe) {
  constexpr std::size_t most = std::size_t{1} << 24U;  // a leader's number is kept in a float
  if (recipe.swarms && options.particles > most)
    fail("{} particles are too many; the limit is {}", options.particles, most);
  return recipe.swarms ? static_cast<int>(options.particles) : 1;
}

/// Each swarm's particle with the first lowest record, as the row LEADER has them.
std::vector<float> leaders_of(std::span<const float> records, std::size_t particles) {
  std::vector<float> leaders(records.size());
  for (std::size_t swarm = 0; swarm < records.size() / particles; ++swarm) {
    const std::span<const float> own = records.subspan(swarm * particles, particles);
    leaders[swarm] = static_cast<float>(std::ranges::min_element(own) - own.begin());
  }
  return leaders;
}

}  // namespace

Workshop::Workshop(Population& batch, const Samples& samples, const TrainOptions& options, const Recipe& recipe)
    : batch(batch),
      samples(samples),
      options(options),
      particles(particles_of(options, recipe)),
      recipe_(recipe),
      layout_(batch.layout_for(particles)),
      job_(batch.job(samples, layout_, options.sequence_length)),
      scalars_(batch.backend, SCALARS, layout_.instances) {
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
  job_.shuffled = options.shuffle.value_or(recipe.shuffles) && job_.batch < job_.end ? shuffled_together() : 0;
  job_.scalars = SCALARS;
  if (job_.shuffled != 0) order_ = batch.backend.allocate(job_.end / job_.shuffled);
  if (batch.damage.fixes_anything()) {
    mask_ = batch.zeros(layout_);
    batch.damage.mark(mask_, batch.plan, particles);
  }
  operands_ = {.scalars = scalars_.address(), .order = order_.get(), .mask = mask_.address()};
  if (!recipe.swarms) operands_.vectors.at(vectors_used_++) = batch.weights.address();
}

int Workshop::shuffled_together() const {
  if (!samples.inputs.patches || job_.length > 1) return 1;
  const Sliding window = patching_of(samples.inputs).window;
  const int places = window.rows * window.columns;
  return job_.batch % places == 0 ? places : 1;
}

double Workshop::setting_in_job(const std::string& name, std::size_t instance) const {
  const auto given = options.settings.find(name);
  if (given == options.settings.end()) return std::ranges::find(recipe_.knobs, name, &Knob::name)->usual;
  return given->second.at(instance, batch.part.whole);
}

double Workshop::setting_or(const std::string& name, int instance, double usual) const {
  const double value = setting(name, instance);
  return value > 0 ? value : usual;
}

int Workshop::common(const std::string& name) const {
  const double value = std::round(setting_in_job(name, 0));
  for (std::size_t i = 0; i < batch.part.whole; ++i) {
    if (setting_in_job(name, i) != value) fail("{} must be one whole number for all instances", name);
  }
  return static_cast<int>(value);
}

bool Workshop::uses(const std::string& name) const {
  for (std::size_t i = 0; i < batch.part.whole; ++i) {
    if (setting_in_job(name, i) != 0) return true;
  }
  return false;
}

double Workshop::updates_in_all() const {
  return static_cast<double>(options.epochs) * divide_up(job_.end, job_.batch);
}

Vectors& Workshop::add_vector(const std::string& name) {
  require_memory(batch.backend, static_cast<double>(element_count(layout_)) * (vectors_used_ + 1),
                 fmt::format("the weights and {}'s state", recipe_.name));
  Vectors& added = vectors_.emplace(name, batch.zeros(layout_))->second;
  operands_.vectors.at(vectors_used_++) = added.address();
  return added;
}

Vectors& Workshop::add_instance_vector(const std::string& name) {
  return vectors_.emplace(name, batch.zeros(batch.weights.layout()))->second;
}

void Workshop::hold(int row, const std::function<double(int)>& value) {
  std::vector<float> values(layout_.instances);
  for (int i = 0; i < layout_.instances; ++i) values[i] = static_cast<float>(value(i / particles));
  scalars_.set_row(row, values);
  held_rows_.push_back(row);
}

void Workshop::hold(int row, const std::string& name) {
  hold(row, [&](int instance) { return setting(name, instance); });
}

void Workshop::start(int row, float value) { scalars_.fill_row(row, value); }

Sweep Workshop::placed(Pass pass, Job job, const std::vector<int>& rules) {
  if (pass.chain > 0) {
    const double floats = 1.0 * pass.chain * job.batch;
    if (floats > std::numeric_limits<int>::max()) fail("a batch of {} is too large for persistent chains", job.batch);
    require_memory(batch.backend, floats * layout_.instances, "the persistent chains");
    chain_ = batch.zeros({layout_.instances, pass.chain * job.batch, layout_.interleave, 0});
    operands_.history = chain_.address();
    job.fresh = 0;
  }
  std::vector<Map> update;
  update.reserve(rules.size());
  for (const int rule : rules) update.push_back(apply(rule).map);
  return batch.sweep(std::move(pass), job, operands_, std::move(update));
}

Pass Workshop::gradient_pass(int tally) const {
  return engine::gradient_pass(batch.plan, samples, tally, options.loss, job_.length);
}

Sweep Workshop::gradient(const std::vector<int>& rules, int tally, int repeats) {
  Job job = job_;
  job.repeats = repeats;
  return placed(gradient_pass(tally), job, rules);
}

Sweep Workshop::sweep(Pass pass, const std::vector<int>& rules, bool pulls) {
  Job job = job_;
  job.pulls = pulls ? 1 : 0;
  return placed(std::move(pass), job, rules);
}

Sweep Workshop::descent(const Pass& pass, bool pulls) {
  Job job = job_;
  job.pulls = pulls ? 1 : 0;
  job.descends = 1;
  // The weights may move as soon as the gradient is known only if all of an update's samples go at once.
  const bool at_once = rows_in_update() == 1 || batch.descends_in_one_turn(pass, job);
  if (at_once && operands_.mask == nullptr) return placed(pass, job, {});
  if (vectors_used_ < 2) add_gradient();
  return sweep(pass, {descend_plainly_rule}, pulls);
}

Sweep Workshop::loss(int tally) { return placed(loss_pass(batch.plan, samples, tally, options.loss), job_, {}); }

Apply Workshop::apply(int rule) const {
  Map map = batch.map(rule, layout_, SCALARS);
  map.masked = operands_.mask != nullptr ? 1 : 0;
  return {map, operands_, batch.wishes.threads};
}

void Workshop::start_weights() {
  if (const auto& range = options.init) {
    draw_uniformly(batch, batch.weights, STREAM_WEIGHTS, (*range)[0], (*range)[1]);
    batch.damage.impose(batch.weights, 0, batch.instances());
    ++batch.weights_version;
  }
  batch.untouched = false;
}

void Workshop::shuffle(std::size_t epoch) {
  if (job_.shuffled == 0) return;
  // All instances take the same order, and a short last sequence stays last.
  const int whole = job_.rows / job_.length / job_.shuffled;
  std::vector<int> order = Draws(batch.seed, STREAM_ORDER, 0, static_cast<int>(epoch)).order(whole);
  order.resize(job_.end / job_.shuffled, whole);
  batch.backend.upload({reinterpret_cast<const float*>(order.data()), order.size()}, order_.get(), 0);
}

bool Workshop::converged() const {
  return unfinished_row_ != none &&
         !batch.anywhere(std::ranges::count(scalars_.row(unfinished_row_), 0.0F) < layout_.instances);
}

void Workshop::save(TrainerState& state) const {
  for (const auto& [name, vectors] : vectors_) {
    if (!name.empty()) state.arrays[name] = vectors.flat(batch.plan, 0, vectors.layout().instances);
  }
  if (const std::size_t length = chain_.layout().length; length > 0) {
    std::vector<float>& chains = state.arrays["chains"] = std::vector<float>(length * layout_.instances);
    chain_.read(0, layout_.instances, [&](int instance, Lane lane) {
      for (std::size_t i = 0; i < length; ++i) chains[instance * length + i] = lane[i];
    });
  }
  std::vector<float>& scalars = state.arrays["scalars"];
  scalars.resize(std::size_t{SCALARS} * layout_.instances);
  for (int number = 0; number < SCALARS; ++number) {
    if (recipe_.swarms && number == LEADER) continue;  // it has a value for each swarm, and follows from the records
    const std::vector<float> values = scalars_.row(number);
    for (std::size_t i = 0; i < values.size(); ++i) scalars[i * SCALARS + number] = values[i];
  }
}

void Workshop::restore(const TrainerState& state) {
  const std::size_t count = layout_.instances;
  const std::vector<float>& scalars = array_in(state, "scalars", count * SCALARS);
  for (const auto& [name, vectors] : vectors_) {
    if (!name.empty()) array_in(state, name, vectors.layout().instances * batch.plan.summary.parameters);
  }
  if (const std::size_t length = chain_.layout().length; length > 0) {
    const std::vector<float>& chains = array_in(state, "chains", length * count);
    chain_.write(0, layout_.instances, [&](int instance, Lane lane) {
      for (std::size_t i = 0; i < length; ++i) lane[i] = chains[instance * length + i];
    });
  }
  for (auto& [name, vectors] : vectors_) {
    if (name.empty()) continue;
    vectors.set_flat(batch.plan, 0, vectors.layout().instances, state.arrays.at(name));
    if (recipe_.swarms && std::ranges::count(operands_.vectors, vectors.address()) > 0)
      batch.damage.impose(vectors, 0, batch.instances(), particles);
  }
  std::vector<float> values(count);
  for (int number = 0; number < SCALARS; ++number) {
    for (std::size_t i = 0; i < count; ++i) values[i] = scalars[i * SCALARS + number];
    if (std::ranges::count(held_rows_, number) == 0) scalars_.set_row(number, values);
  }
  if (recipe_.swarms) scalars_.set_row(LEADER, leaders_of(scalars_.row(RECORD), particles));
}

void draw_uniformly(const Population& batch, Vectors& vectors, int stream, float low, float high) {
  const std::size_t width = batch.plan.summary.parameters;
  const int copies = vectors.layout().instances / batch.instances();
  const bool fixes = batch.damage.fixes_anything();
  const std::vector<float> before = fixes ? batch.weights.flat(batch.plan, 0, batch.instances()) : std::vector<float>();
  vectors.write(0, vectors.layout().instances, [&](int copy, Lane lane) {
    Draws draws(batch.seed, stream, batch.in_job(0) * copies + copy);
    std::vector<float> row(width);
    for (std::size_t i = 0; i < width; ++i) row[i] = draws.between(static_cast<int>(i), low, high);
    if (fixes) batch.damage.keep_fixed(copy / copies, std::span(before).subspan(copy / copies * width, width), row);
    scatter(batch.plan, row.data(), lane);
  });
}

Program::const_iterator first_sweep(const Program& epoch) {
  return std::ranges::find_if(epoch, [](const auto& step) { return std::holds_alternative<Sweep>(step); });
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
