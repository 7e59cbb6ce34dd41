#include "engine/batch/device_batch.hpp"

#include <omp.h>

#include <algorithm>
#include <mutex>

#include "engine/network/faults.hpp"
#include "engine/runtime/fail.hpp"

namespace fascicle::engine {
namespace {

constexpr std::size_t max_instances = std::size_t{1} << 30U;

// OpenMP ends the process if it cannot start a thread, and more threads than cores gain nothing. A few more are
// allowed, so that a small machine can check that results do not depend on their number.
int capped_threads(std::size_t asked) {
  const int most = std::max(omp_get_num_procs(), 16);
  if (asked == 0) return omp_get_max_threads() > most ? most : 0;
  return static_cast<int>(std::min<std::size_t>(asked, most));
}

Part checked_part(const BatchOptions& options) {
  Part part = options.part;
  if (options.instances == 0) fail("a batch needs at least one instance");
  if (part.whole == 0) part.whole = part.first + options.instances;

  if (options.instances > part.whole || part.first > part.whole - options.instances) {
    fail("a job of {} instances has no {} from number {} on", part.whole, options.instances, part.first);
  }
  if (options.instances == part.whole) part.join = nullptr;
  return part;
}

}  // namespace

Wishes wishes_of(const BatchOptions& options, const DeviceInfo& device) {
  Wishes wishes{.threads = capped_threads(options.threads)};
  if (options.schedule == "groups") {
    wishes.schedule = Wishes::Schedule::groups;
  } else if (options.schedule == "fused") {
    wishes.schedule = Wishes::Schedule::fused;
  } else if (options.schedule != "auto") {
    fail("unknown schedule \"{}\"; the schedules are auto, groups and fused", options.schedule);
  }
  if (options.variant == "local") {
    wishes.variant = Wishes::Variant::local_weights;
  } else if (options.variant == "private") {
    wishes.variant = Wishes::Variant::private_signals;
  } else if (options.variant != "auto") {
    fail("unknown variant \"{}\"; the variants are auto, local and private", options.variant);
  }
  const bool variant = wishes.variant != Wishes::Variant::any;
  if (variant && wishes.schedule == Wishes::Schedule::groups) {
    fail("the variant \"{}\" is one of the fused schedule, not of groups", options.variant);
  }
  if ((variant || wishes.schedule == Wishes::Schedule::fused) && !device.cannot_fuse.empty()) {
    fail("the fused schedule cannot run on {}: {}", options.device == "reference" ? options.device : device.device.name,
         device.cannot_fuse);
  }
  return wishes;
}

Job job_of(const Samples& samples, int inputs, int outputs, bool series, std::size_t longest_sequence) {
  Job job{};
  job.rows = samples.inputs.count;
  job.length = series ? static_cast<int>(std::min<std::size_t>(longest_sequence, job.rows)) : 1;
  job.inputs = inputs;
  job.outputs = job.stored = outputs;
  job.own_inputs = samples.inputs.own && !samples.inputs.patches ? 1 : 0;
  job.own_targets = samples.targets.own && !samples.targets.patches ? 1 : 0;
  job.batch = job.end = divide_up(job.rows, job.length);
  job.fresh = job.repeats = 1;
  return job;
}

Population::Population(Backend& device, Network given, const BatchOptions& options)
    : Launcher(device),
      given_parameters(given.faults.empty() ? 0 : given.parameter_count()),
      network(with_added_links(std::move(given))),
      plan(compile(network, options.seed)),
      wishes(wishes_of(options, backend.info())),
      seed(options.seed),
      reference(options.device == "reference"),
      part(checked_part(options)),
      path{.device = reference ? options.device : backend.info().device.name, .schedule = reference ? "reference" : ""},
      count_(static_cast<int>(options.instances)) {
  const std::scoped_lock turn(*turns);
  const auto count = static_cast<double>(options.instances);
  require_memory(backend, (options.shared_weights ? 1 : count) * plan.length + count * plan.depth * plan.width,
                 fmt::format("{} instances of {} parameters", options.instances, plan.summary.parameters));
  Layout layout = layout_for();
  layout.shared = options.shared_weights ? 1 : 0;
  weights = zeros(layout);
  if (network.faults.empty()) given_parameters = plan.summary.parameters;
  damage = Damage(network, plan, part);
}

void Population::set_weights(int first, int end, std::span<const float> rows) {
  weights.set_flat(plan, first, end, rows);
  damage.impose(weights, first, end);
  ++weights_version;
}

void Population::arrange(Layout layout, Address vectors, Address rows, bool one_row, bool into_vectors) {
  const auto width = static_cast<int>(plan.summary.parameters);
  if (width == 0) return;
  if (!positions_) {
    std::vector<int> positions(width);
    for (const Segment& segment : plan.segments) {
      for (int i = 0; i < segment.count; ++i) positions[segment.flat + i] = segment.position + i * segment.stride;
    }
    positions_ = upload_table(backend, positions);
  }

  if (layout.shared != 0 && into_vectors) layout.instances = layout.interleave;
  const Arrange how{.layout = layout,
                    .width = width,
                    .pitch = one_row ? 0 : width,
                    .into_vectors = into_vectors ? 1 : 0,
                    .has_table = 1};
  backend.arrange(how, vectors, rows, positions_.get());
}

std::vector<float> Population::joined(std::span<const float> own) const {
  return part.join ? part.join(own) : std::vector(own.begin(), own.end());
}

bool Population::anywhere(bool here) const {
  return std::ranges::count(joined(std::array{here ? 1.0F : 0.0F}), 1.0F) > 0;
}

Layout Population::layout_for(std::size_t copies) const {
  if (copies > max_instances / part.whole) {
    fail("{:.0f} instances are too many; the limit is {}",
         static_cast<double>(part.whole) * static_cast<double>(copies), max_instances);
  }
  const int interleave = backend.interleave(plan, {.here = count_ * copies, .in_job = part.whole * copies});
  return {.instances = count_ * static_cast<int>(copies), .length = plan.length, .interleave = interleave};
}

Job Population::job(const Samples& samples, const Layout& layout, std::size_t longest_sequence) const {
  Job job = job_of(samples, plan.inputs, static_cast<int>(plan.outputs.size()), plan.depth > 0, longest_sequence);
  job.weights = layout;
  job.first_instance = layout.instances / count_ * in_job(0);
  job.seed_low = static_cast<unsigned>(seed);
  job.seed_high = static_cast<unsigned>(seed >> 32U);
  return job;
}

int Population::instances_in_job(const Job& job) const {
  return job.weights.instances / count_ * static_cast<int>(part.whole);
}

bool Population::descends_in_one_turn(const Pass& pass, const Job& job) const {
  return backend.descends_in_one_turn(pass, job, instances_in_job(job), wishes);
}

Sweep Population::sweep(Pass pass, Job job, const Operands& operands, std::vector<Map> update) const {
  job.history = pass.history + pass.chain * job.batch;
  job.terms = pass.terms;
  const Placement placement = backend.place(pass, job, instances_in_job(job), wishes);
  job.slices = placement.slices;
  job.slice = round_up(divide_up(job.batch, job.slices), placement.turn());
  return {std::make_shared<const Pass>(std::move(pass)), job, placement, operands, std::move(update)};
}

Map Population::map(int rule, const Layout& layout, int scalars) const {
  Map map{};
  map.rule = rule;
  map.layout = layout;
  map.scalars = scalars;
  map.stride = scalar_stride(layout.instances);
  map.sums = none;
  map.first_instance = layout.instances / count_ * in_job(0);
  map.seed_low = static_cast<unsigned>(seed);
  map.seed_high = static_cast<unsigned>(seed >> 32U);
  return map;
}

}  // namespace fascicle::engine
