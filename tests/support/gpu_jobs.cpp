#include "tests/support/gpu_jobs.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "engine/batch/device_batch.hpp"
#include "engine/batch/episodes.hpp"
#include "fascicle/topologies.hpp"
#include "gpu/backend.hpp"
#include "gpu/placement.hpp"

namespace fascicle::test {

std::ostream& operator<<(std::ostream& out, const GpuJob& job) {
  out << job.instances << " of";
  for (const Neurons& group : job.network.neurons) out << ' ' << group.name << ':' << group.size;
  return out << ", " << job.sequences << " sequences of " << job.steps << " in batches of " << job.minibatch << ", "
             << job.schedule << ", " << job.precision;
}

GpuJob random_gpu_job(std::uint32_t seed, std::size_t max_width, std::size_t max_instances) {
  std::mt19937 random(seed);
  // Uniform in the logarithm, and the same with every standard library.
  const auto between = [&](std::size_t low, std::size_t high) {
    const double share = static_cast<double>(random() % 1000) / 1000;
    return static_cast<std::size_t>(double(low) * std::pow(double(high + 1) / double(low), share));
  };
  const LayerOptions smooth{.activation = {"tanh"}};
  GpuJob job{.instances = between(1, max_instances), .minibatch = between(16, 300)};
  job.sequences = job.minibatch + between(1, 2 * job.minibatch);
  std::vector<std::size_t> sizes{between(3, max_width)};
  if (seed % 5 == 3) {
    job.network = elman({between(2, 20), between(8, std::min<std::size_t>(max_width, 100)), between(1, 9)});
    job.steps = between(2, 9);
  } else if (seed % 5 == 4) {
    const MapLayer pooling{.window = {{2, 2}, {2, 2}}, .pool = Pool::mean};
    job.network = cnn({between(8, 12), between(8, 12), between(1, 4)},
                      {{{{3, 3}}, between(3, 20)}, pooling, {{{2, 2}}, between(3, 40)}}, {between(1, 12)}, smooth);
  } else {
    for (std::uint32_t layer = 0; layer <= seed % 5; ++layer) sizes.push_back(between(8, max_width));
    sizes.push_back(between(1, 20));
    job.network = mlp(sizes, smooth);
  }
  return job;
}

std::vector<GpuModel> smaller_gpus() {
  const auto device = [](int multiprocessors, int kilobytes) {
    return engine::DeviceInfo{.lanes = 32,
                              .multiprocessors = multiprocessors,
                              .max_threads = 1024,
                              .shared_floats = kilobytes * 256,
                              .max_shared_floats = kilobytes * 256};
  };
  return {
      {"sm_75", 75, device(40, 64), {.launch_cost = 16000}},
      {"sm_86", 86, device(82, 99), {.launch_cost = 16000, .has_bf16 = true, .gemm_stages = gpu::ASYNC_GEMM_STAGES}}};
}

engine::PassOp placed_on(const engine::DeviceInfo& device, const gpu::Tuning& tuning, const GpuJob& job, GpuCall call) {
  using namespace engine;
  const Plan plan = compile(job.network, 0);
  const Rows rows{.count = static_cast<int>(job.rows())};
  const Samples samples{rows, call == GpuCall::run ? Rows{} : rows};
  PassArgs args = make_pass_args(samples, plan.inputs, static_cast<int>(plan.outputs.size()), plan.max_delay > 0,
                                 call == GpuCall::epoch ? job.steps : SIZE_MAX);
  const Episodes episodes(World::of(Environment("swing-up")), {.episodes = job.sequences});
  if (call == GpuCall::swing_up) args = episodes.pass_args();
  args.weights = {.instances = static_cast<int>(job.instances),
                  .length = plan.length,
                  .interleave = gpu::choose_interleave(plan, job.instances, device, tuning)};
  Pass pass = call == GpuCall::run        ? inference_pass(plan, samples)
              : call == GpuCall::loss     ? loss_pass(plan, samples)
              : call == GpuCall::swing_up ? episode_pass(plan, *episodes.world, episodes.record)
                                          : gradient_pass(plan, samples, Metric::none, {}, args.sequence_length);
  if (call == GpuCall::run) args.zero_history = 0;
  std::vector<RuleArgs> update;
  if (call == GpuCall::epoch) {
    args.minibatch = std::min(static_cast<int>(job.minibatch), args.end);
    args.scalars = SCALARS;
    for (const int rule : {engine::adam_clock_rule, engine::adam_rule})
      update.push_back({.rule = rule,
                        .layout = args.weights,
                        .scalars = SCALARS,
                        .stride = scalar_stride(args.weights.instances),
                        .sums = none});
  }
  args.history = pass.history;
  args.loss_terms = pass.loss_terms;
  ScheduleRequest request = schedule_request_of({.schedule = job.schedule, .precision = job.precision}, device);
  request.keeps_rounded_weights = call == GpuCall::run || call == GpuCall::loss;
  const Placement placement = gpu::choose_placement(pass, args, request, device, tuning);
  args.slices = placement.slices;
  args.slice_size = round_up(divide_up(args.minibatch, args.slices), placement.microbatch());
  return {std::make_shared<const Pass>(std::move(pass)), args, placement, {}, std::move(update)};
}

}  // namespace fascicle::test
