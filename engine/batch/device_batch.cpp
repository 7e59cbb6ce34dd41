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

ScheduleRequest schedule_request_of(const BatchOptions& options, const DeviceInfo& device) {
  ScheduleRequest requested{.threads = capped_threads(options.threads)};
  if (options.schedule == "groups") {
    requested.schedule = ScheduleRequest::Schedule::unfused;
  } else if (options.schedule == "fused") {
    requested.schedule = ScheduleRequest::Schedule::fused;
  } else if (options.schedule != "auto") {
    fail("unknown schedule \"{}\"; the schedules are auto, groups and fused", options.schedule);
  }
  if (options.variant == "local") {
    requested.variant = ScheduleRequest::Variant::weights_in_shared;
  } else if (options.variant == "private") {
    requested.variant = ScheduleRequest::Variant::slots_in_registers;
  } else if (options.variant != "auto") {
    fail("unknown variant \"{}\"; the variants are auto, local and private", options.variant);
  }
  if (options.precision != "float32" && options.precision != "bf16")
    fail("unknown precision \"{}\"; the precisions are float32 and bf16", options.precision);
  requested.bf16 = options.precision == "bf16";
  const bool variant = requested.variant != ScheduleRequest::Variant::any;
  if (variant && requested.schedule == ScheduleRequest::Schedule::unfused) {
    fail("the variant \"{}\" is one of the fused schedule, not of groups", options.variant);
  }
  if ((variant || requested.schedule == ScheduleRequest::Schedule::fused) && !device.cannot_fuse.empty()) {
    fail("the fused schedule cannot run on {}: {}", options.device == "reference" ? options.device : device.device.name,
         device.cannot_fuse);
  }
  return requested;
}

PassArgs make_pass_args(const Samples& samples, int inputs, int outputs, bool series, std::size_t longest_sequence) {
  PassArgs args{};
  args.rows = samples.inputs.count;
  args.sequence_length = series ? static_cast<int>(std::min<std::size_t>(longest_sequence, args.rows)) : 1;
  args.inputs = inputs;
  args.outputs = args.stored_columns = outputs;
  args.own_inputs = samples.inputs.own && !samples.inputs.patches ? 1 : 0;
  args.own_targets = samples.targets.own && !samples.targets.patches ? 1 : 0;
  args.minibatch = args.end = divide_up(args.rows, args.sequence_length);
  args.zero_history = args.repeats = 1;
  return args;
}

PassOp place_pass(const Backend& backend, Pass pass, PassArgs args, int global_instances,
                  const ScheduleRequest& requested, const Operands& operands) {
  args.history = pass.history + pass.persistent * args.minibatch;
  args.loss_terms = pass.loss_terms;
  args.distance_grads = pass.distance_grads ? 1 : 0;
  const Placement placement = backend.place(pass, args, global_instances, requested);
  args.slices = placement.slices;
  args.slice_size = round_up(divide_up(args.minibatch, args.slices), placement.microbatch());
  return {std::make_shared<const Pass>(std::move(pass)), args, placement, operands, {}};
}

DeviceBatch::DeviceBatch(Backend& device, Network given, const BatchOptions& options)
    : Launcher(device),
      given_parameters(given.faults.empty() ? 0 : given.parameter_count()),
      network(with_added_links(std::move(given))),
      plan(compile(network, options.seed)),
      requested(schedule_request_of(options, backend.info())),
      seed(options.seed),
      reference(options.device == "reference"),
      part(checked_part(options)),
      path{.device = reference ? options.device : backend.info().device.name, .schedule = reference ? "reference" : ""},
      count_(static_cast<int>(options.instances)) {
  const std::scoped_lock lock(*stream_order);
  const auto count = static_cast<double>(options.instances);
  require_memory(backend,
                 (options.shared_weights ? 1 : count) * plan.length + count * plan.max_delay * plan.history_width,
                 fmt::format("{} instances of {} parameters", options.instances, plan.summary.parameters));
  Layout layout = layout_for();
  layout.broadcast = options.shared_weights ? 1 : 0;
  weights = zeros(layout);
  if (network.faults.empty()) given_parameters = plan.summary.parameters;
  fixed_parameters = FixedParameters(network, plan, part);
}

void DeviceBatch::set_weights(int first, int end, std::span<const float> rows) {
  weights.set_flat(plan, first, end, rows);
  fixed_parameters.impose(weights, first, end);
  ++weights_version;
}

void DeviceBatch::copy_weights(Address vectors) {
  const std::scoped_lock lock(*stream_order);
  backend.copy_floats(vectors, weights.address(), element_count(weights.layout()));
  ++weights_version;
  untouched = false;
}

void DeviceBatch::pack(Layout layout, Address vectors, Address rows, bool one_row, bool into_vectors) {
  const auto width = static_cast<int>(plan.summary.parameters);
  if (width == 0) return;
  if (!positions_) {
    std::vector<int> positions(width);
    for (const Segment& segment : plan.segments) {
      for (int i = 0; i < segment.count; ++i) positions[segment.flat + i] = segment.position + i * segment.stride;
    }
    positions_ = upload_table(backend, positions);
  }

  if (layout.broadcast != 0 && into_vectors) layout.instances = layout.interleave;
  const PackArgs how{.layout = layout,
                     .width = width,
                     .pitch = one_row ? 0 : width,
                     .into_vectors = into_vectors ? 1 : 0,
                     .has_table = 1};
  backend.pack(how, vectors, rows, positions_.get());
}

std::vector<float> DeviceBatch::joined(std::span<const float> own) const {
  return part.join ? part.join(own) : std::vector(own.begin(), own.end());
}

bool DeviceBatch::anywhere(bool here) const {
  return std::ranges::count(joined(std::array{here ? 1.0F : 0.0F}), 1.0F) > 0;
}

Layout DeviceBatch::layout_for(std::size_t copies) const {
  if (copies > max_instances / part.whole) {
    fail("{:.0f} instances are too many; the limit is {}",
         static_cast<double>(part.whole) * static_cast<double>(copies), max_instances);
  }
  const int interleave = backend.interleave(plan, {.here = count_ * copies, .global = part.whole * copies});
  return {.instances = count_ * static_cast<int>(copies), .length = plan.length, .interleave = interleave};
}

PassArgs DeviceBatch::pass_args(const Samples& samples, const Layout& layout, std::size_t longest_sequence) const {
  PassArgs args =
      make_pass_args(samples, plan.inputs, static_cast<int>(plan.outputs.size()), plan.max_delay > 0, longest_sequence);
  args.weights = layout;
  args.first_instance = layout.instances / count_ * global_index(0);
  set_seed(args, seed);
  return args;
}

int DeviceBatch::global_instances(const PassArgs& args) const {
  return args.weights.instances / count_ * static_cast<int>(part.whole);
}

bool DeviceBatch::updates_in_one_microbatch(const Pass& pass, const PassArgs& args) const {
  return backend.updates_in_one_microbatch(pass, args, global_instances(args), requested);
}

PassOp DeviceBatch::pass_op(Pass pass, PassArgs args, const Operands& operands, std::vector<RuleArgs> update,
                            bool keeps_rounded_weights) const {
  ScheduleRequest request = requested;
  request.keeps_rounded_weights = keeps_rounded_weights;
  PassOp placed = place_pass(backend, std::move(pass), args, global_instances(args), request, operands);
  placed.update = std::move(update);
  return placed;
}

RuleArgs DeviceBatch::rule_args(int rule, const Layout& layout, int scalars) const {
  RuleArgs rule_args{};
  rule_args.rule = rule;
  rule_args.layout = layout;
  rule_args.scalars = scalars;
  rule_args.stride = scalar_stride(layout.instances);
  rule_args.sums = none;
  rule_args.first_instance = layout.instances / count_ * global_index(0);
  set_seed(rule_args, seed);
  return rule_args;
}

}  // namespace fascicle::engine
