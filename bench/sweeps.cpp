#include "bench/sweeps.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>

#include "bench/engine.hpp"

namespace fascicle::bench {
namespace {

/// The size of a job that stays level while the network's shape changes.
struct Level {
  std::size_t weights;  ///< of all instances
  std::size_t samples;
};

struct Sweep {
  const char* name;
  Call call;
  Level on_gpu;
  Level on_cpu;
  std::size_t samples;    ///< while the instances change
  std::size_t instances;  ///< while the samples change; 0 if they do not
  Topology topology = Topology::mlp;
};

constexpr std::array sweeps{
    Sweep{"run", Call::run, {40'000'000, 1}, {4'000'000, 1}, 1, 0},
    Sweep{"loss", Call::loss, {1'000'000, 4096}, {250'000, 128}, 256, 256},
    Sweep{"offline", Call::offline_epoch, {2'000'000, 512}, {250'000, 64}, 64, 256},
    Sweep{"online", Call::online_epoch, {4'000'000, 64}, {250'000, 16}, 16, 256},
    Sweep{"elman", Call::run, {4'000'000, 32}, {250'000, 16}, 4, 16, Topology::elman},
};

/// 8 inputs, `depth` layers of `width` neurons, and 4 outputs.
Workload swept(const Sweep& sweep, std::size_t width, std::size_t depth, std::size_t instances, std::size_t samples) {
  std::vector<std::size_t> sizes(depth + 2, width);
  sizes.front() = 8;
  sizes.back() = 4;
  return {.name = sweep.name,
          .call = sweep.call,
          .sizes = sizes,
          .instances = instances,
          .samples = samples,
          .topology = sweep.topology,
          .quick = true};
}

/// Of one instance. Compiling each network to ask would slow the program's start.
std::size_t links_in(const Workload& workload) {
  std::size_t links = workload.topology == Topology::elman ? workload.sizes[1] * workload.sizes[1] : 0;
  for (std::size_t layer = 1; layer < workload.sizes.size(); ++layer)
    links += workload.sizes[layer - 1] * workload.sizes[layer];
  return links;
}

std::vector<Workload> points_of(const Sweep& sweep, Level level) {
  std::vector<Workload> points;
  const auto add = [&](const char* axis, std::size_t size, Workload workload) {
    workload.name = fmt::format("sweep/{}/{}/{}", sweep.name, axis, size);
    if (workload.instances == 0) workload.instances = std::max<std::size_t>(1, level.weights / links_in(workload));
    points.push_back(workload);
  };
  const bool layered = sweep.topology == Topology::mlp;
  const std::size_t depth = layered ? 2 : 1;
  for (const std::size_t width : {2, 4, 8, 13, 16, 24, 32, 47, 64, 96, 128, 192, 256, 383, 512, 1024, 2048})
    add("width", width, swept(sweep, width, depth, 0, level.samples));
  for (std::size_t layers = 1; layered && layers <= 16; layers *= 2)
    add("depth", layers, swept(sweep, 16, layers, 0, level.samples));
  for (std::size_t instances = 1; instances <= 1 << 20; instances *= 4)
    add("instances", instances, swept(sweep, 8, depth, instances, sweep.samples));
  if (sweep.instances == 0) return points;
  for (const std::size_t samples : {1, 2, 4, 8, 15, 16, 33, 100, 1000, 10'000, 100'000})
    add("samples", samples, swept(sweep, 16, depth, sweep.instances, samples));
  return points;
}

void add_point_on_cpu(const Workload& point) {
  const std::size_t links = links_in(point) * point.instances * point.samples;
  const auto along = [&](const char* axis) { return point.name.find(axis) != std::string::npos; };
  if (links > 300'000'000) return;
  add_benchmark(point.name + "/cpu", [=] { return on_engine(point, "cpu", 1); });
  if (along("/instances/")) add_benchmark(point.name + "/threads", [=] { return on_engine(point, "cpu"); });
#ifdef __x86_64__
  if (along("/width/") && __builtin_cpu_supports("avx2"))
    add_benchmark(point.name + "/avx2", [=] { return on_engine(point, "cpu:avx2", 1); });
#endif
}

/// Where the schedule that auto leaves would take seconds: a launch for each of many samples in turn, or a large
/// network in one work-group.
bool has_no_rival(const Workload& point) {
  const bool in_turn = point.call == Call::online_epoch || point.topology == Topology::elman;
  if (in_turn && point.samples > 1000) return true;
  return links_in(point) > 300'000 && (point.samples > 64 || point.instances < 4);
}

void add_point_on_gpu(const Workload& point, const std::string& device) {
  const std::string name = point.name + "/" + device.substr(0, device.find(':'));
  const auto other = std::make_shared<std::string>();
  const auto under_auto = [=] {
    std::unique_ptr<Subject> subject = on_engine(point, device);
    *other = subject->label().find(" fused ") == std::string::npos ? "fused" : "groups";
    return subject;
  };
  add_benchmark(name, under_auto);
  if (has_no_rival(point)) return;
  add_benchmark(name + "-other", [=] {
    if (other->empty()) under_auto();
    Workload forced = point;
    forced.schedule = *other;
    return on_engine(forced, device);
  });
}

}  // namespace

void add_sweeps(const std::vector<std::string>& devices) {
  for (const std::string& device : devices) {
    const bool cpu = device == "cpu";
    for (const Sweep& sweep : sweeps) {
      for (const Workload& point : points_of(sweep, cpu ? sweep.on_cpu : sweep.on_gpu))
        cpu ? add_point_on_cpu(point) : add_point_on_gpu(point, device);
    }
  }
}

std::vector<Workload> online_networks() {
  const std::vector<std::vector<std::size_t>> shapes{{1, 1, 1},      {2, 3, 1},      {4, 7, 1},      {8, 12, 1},
                                                     {8, 40, 1},     {16, 64, 4},    {32, 96, 8},    {64, 160, 16},
                                                     {128, 256, 32}, {256, 400, 64}, {512, 640, 112}};
  std::vector<Workload> workloads;
  for (const std::vector<std::size_t>& sizes : shapes) {
    const std::size_t weights = mlp(sizes).parameter_count();
    const std::size_t samples = std::clamp<std::size_t>(4'000'000 / weights, 64, 1024);
    workloads.push_back({fmt::format("online/{}", weights), Call::online_epoch, sizes, 1, samples});
  }
  return workloads;
}

}  // namespace fascicle::bench
