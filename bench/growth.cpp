#include "bench/growth.hpp"

#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cmath>
#include <fstream>
#include <random>
#include <thread>

#include "bench/engine.hpp"
#include "gpu/dynamic_library.hpp"

namespace fascicle::bench {
namespace {

template <typename... Arguments>
void call_cuda_driver(const char* name, Arguments... arguments) {
  static const gpu::DynamicLibrary driver("libcuda.so.1");
  if (driver.find<int (*)(Arguments...)>(name)(arguments...) != 0)
    throw Error(fmt::format("the CUDA driver failed in {}", name));
}

/// What is taken of the first CUDA card, or else the process's resident size.
double bytes_in_use(const std::string& device) {
  if (device.starts_with("cuda")) {
    const Array opened(Shape{1}, device);
    void* context = nullptr;  // the library leaves none current
    call_cuda_driver("cuDevicePrimaryCtxRetain", &context, 0);
    call_cuda_driver("cuCtxSetCurrent", context);
    std::size_t free = 0;
    std::size_t total = 0;
    call_cuda_driver("cuMemGetInfo_v2", &free, &total);
    return static_cast<double>(total - free);
  }
  malloc_trim(0);
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * getpagesize();
}

/// A workload that also reports the memory which it holds after its first call.
class Weighed : public Subject {
 public:
  Weighed(const Workload& workload, const std::string& device)
      : before_(bytes_in_use(device)), subject_(on_engine(workload, device, 1)), after_(bytes_in_use(device)) {}

  void call() override { subject_->call(); }
  void wait() override { subject_->wait(); }
  [[nodiscard]] double links() const override { return subject_->links(); }
  [[nodiscard]] std::string label() const override { return subject_->label(); }

  [[nodiscard]] benchmark::UserCounters counters() const override {
    benchmark::UserCounters all = subject_->counters();
    all["memory"] = after_ - before_;
    return all;
  }

 private:
  double before_;
  std::unique_ptr<Subject> subject_;
  double after_;
};

void add_tenfold(const std::string& device, const std::string& where) {
  for (const std::size_t times : {1, 10}) {
    const std::array<Workload, 3> workloads{{
        {"links", Call::run, std::vector<std::size_t>(1 + times, 512), 128},
        {"instances", Call::run, {8, 64, 64, 4}, 8192 * times},
        {"samples", Call::loss, {9, 15, 6, 1}, 64, 1'000'000 * times, 1},
    }};
    for (Workload workload : workloads) {
      if (device == "cpu") workload = workload.cut_for_cpu();
      workload.quick = true;
      add_benchmark(fmt::format("growth/{}/{}/{}", workload.name, times, where),
                    [=] { return std::make_unique<Weighed>(workload, device); });
    }
  }
}

/// The jobs are those of WORKLOAD/cpu. WORKLOAD/threads has them on all threads.
void add_thread_counts() {
  constexpr std::array<std::string_view, 6> names{"swarm/64",   "ensemble/batch", "ensemble/online",
                                                  "deep/batch", "elman",          "table/64x8x4096"};
  for (const Workload& standard : standard_workloads()) {
    if (std::ranges::find(names, standard.name) == names.end()) continue;
    Workload workload = standard.cut_for_cpu();
    workload.quick = true;
    for (std::size_t threads = 1; threads < std::thread::hardware_concurrency(); threads *= 2) {
      add_benchmark(fmt::format("growth/threads/{}/{}", workload.name, threads),
                    [=] { return on_engine(workload, "cpu", threads); });
    }
  }
}

/// 10 million listed links: 20 levels of 10,000 neurons, each with 50 links from anywhere in the level before.
Network large_graph() {
  constexpr std::uint32_t width = 10'000;
  Network network = mlp(std::vector<std::size_t>(21, width));
  std::minstd_rand random(1);
  for (Links& links : network.links) {
    links.pairs.emplace();
    for (std::uint32_t link = 0; link < 50 * width; ++link)
      links.pairs->push_back({static_cast<std::uint32_t>(link % 50 * 200 + random() % 200), link / 50});
  }
  return network;
}

/// From the description of a network to its first outputs, on a device that is already open.
void time_start(benchmark::State& state, const Network& network, std::size_t samples, const BatchOptions& options) {
  const Array context(Shape{1}, options.device);
  const std::vector<float> inputs = random_values(samples * network.input_count());
  while (state.KeepRunningBatch(1'000'000'000)) {  // the most iterations, so that it is entered once
    const auto start = std::chrono::steady_clock::now();
    Batch batch(network, options);
    const std::vector<float> outputs = batch.run(inputs);
    state.counters["seconds"] = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

    const std::vector<float> parameters = batch.parameters(0);
    const std::vector<float> expected = Batch(network, {.device = "reference", .parameters = parameters}).run(inputs);
    for (std::size_t k = 0; k < expected.size(); ++k) {
      if (!(std::abs(outputs[k] - expected[k]) <= 5e-5))
        throw Error(fmt::format("wrong result: output {} is {:.9g} for {:.9g}", k, outputs[k], expected[k]));
    }
  }
}

}  // namespace

void add_growth(const std::vector<std::string>& devices) {
  add_thread_counts();
  for (const std::string& device : devices) {
    const std::string where = device.substr(0, device.find(':'));
    if (where != "opencl") add_tenfold(device, where);  // OpenCL cannot say what memory is free
    add_guarded("start/graph/" + where,
                [=](benchmark::State& state) { time_start(state, large_graph(), 1, {.device = device}); });
    if (device == "cpu") continue;
    add_guarded("start/kernel/" + where, [=](benchmark::State& state) {
      time_start(state, mlp({9, 15, 6, 1}), 256, {.instances = 64, .device = device, .schedule = "fused"});
    });
  }
}

}  // namespace fascicle::bench
