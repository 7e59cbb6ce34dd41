#include "engine/population.hpp"

#include <algorithm>

#include "engine/fail.hpp"
#include "engine/faults.hpp"

namespace fascicle::engine {
namespace {

constexpr std::size_t max_instances = std::size_t{1} << 30U;

Wishes wishes_of(const BatchOptions& options, const DeviceInfo& device) {
  Wishes wishes{.threads = static_cast<int>(std::min<std::size_t>(options.threads, 1024))};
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

}  // namespace

Population::Population(Network given, const BatchOptions& options)
    : given_parameters(given.faults.empty() ? 0 : given.parameter_count()),
      network(with_added_links(std::move(given))),
      plan(compile(network, options.seed)),
      backend(open_backend(options.device)),
      wishes(wishes_of(options, backend.info())),
      seed(options.seed),
      reference(options.device == "reference"),
      path{.device = reference ? options.device : backend.info().device.name,
           .schedule = reference ? "reference" : ""} {
  if (options.instances == 0) fail("a batch needs at least one instance");
  const auto count = static_cast<double>(options.instances);
  require_memory(backend, (options.shared_weights ? 1 : count) * plan.length + count * plan.depth * plan.width,
                 fmt::format("{} instances of {} parameters", options.instances, plan.summary.parameters));
  Layout layout = layout_for(options.instances);
  layout.shared = options.shared_weights ? 1 : 0;
  weights = zeros(layout);
  if (network.faults.empty()) given_parameters = plan.summary.parameters;
  damage = Damage(network, plan, layout.instances);
}

void Population::set_weights(int first, int end, std::span<const float> rows) {
  weights.set_flat(plan, first, end, rows);
  damage.impose(weights, first, end);
}

Layout Population::layout_for(std::size_t count) const {
  if (count > max_instances) fail("{} instances are too many; the limit is {}", count, max_instances);
  return {static_cast<int>(count), plan.length, interleave(plan, count, backend.info()), 0};
}

Job Population::job(const Samples& samples, const Layout& layout, std::size_t longest_sequence) const {
  Job job{};
  job.weights = layout;
  job.rows = samples.inputs.count;
  job.length = plan.depth == 0 ? 1 : static_cast<int>(std::min<std::size_t>(longest_sequence, job.rows));
  job.inputs = plan.inputs;
  job.outputs = static_cast<int>(plan.outputs.size());
  job.own_inputs = samples.inputs.own && !samples.inputs.patches ? 1 : 0;
  job.own_targets = samples.targets.own && !samples.targets.patches ? 1 : 0;
  job.batch = job.end = divide_up(job.rows, job.length);
  job.fresh = job.repeats = 1;
  job.seed_low = static_cast<unsigned>(seed);
  job.seed_high = static_cast<unsigned>(seed >> 32U);
  return job;
}

Sweep Population::sweep(Pass pass, Job job, const Operands& operands, std::vector<Map> update) const {
  job.history = pass.history + pass.chain * job.batch;
  job.terms = pass.terms;
  const Placement placement = place(pass, job, backend.info(), wishes);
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
  map.seed_low = static_cast<unsigned>(seed);
  map.seed_high = static_cast<unsigned>(seed >> 32U);
  return map;
}

void Population::launch(const Task& task, Call call) {
  if (scratch_floats_ < task.scratch) {
    require_memory(backend, static_cast<double>(task.scratch), "the signals of this job");
    scratch_floats_ = 0;
    scratch_.reset();
    scratch_ = backend.allocate(task.scratch);
    scratch_floats_ = task.scratch;
  }
  call.scratch = scratch_.get();
  task.launch(call);
}

}  // namespace fascicle::engine
