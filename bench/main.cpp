#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <cstdlib>
#include <exception>
#include <optional>

#include "bench/convolutions.hpp"
#include "bench/data_sets.hpp"
#include "bench/engine.hpp"
#include "bench/episodes.hpp"
#include "bench/fann.hpp"
#include "bench/faults.hpp"
#include "bench/fuzzy.hpp"
#include "bench/growth.hpp"
#include "bench/jobs.hpp"
#include "bench/ranks.hpp"
#include "bench/searches.hpp"
#include "bench/sweeps.hpp"

namespace fascicle::bench {
namespace {

void print_help() {
  fmt::print(R"(usage: fascicle-bench [OPTION...] [WORKLOAD:KEY=VALUE,...]...

A benchmark is named WORKLOAD/WHERE, and its label starts with the instances and samples that it ran.
  cpu, threads   the CPU on one thread, and on all
  cuda, opencl   the first such device
  cuda/bf16      the first CUDA device with the precision bf16; the label says which precision ran
  fann           FANN, one network after another
  fuzzylite      fuzzylite, one row after another
  read           only reading the weights once, on one thread

Arguments such as swarm/64:width=13,instances=3000 run those variations in place of the standard workloads.
The keys are sizes (9-13-1), width, depth, instances, samples, activation, schedule and variant. Adam's epochs
also take batch, and those through time take steps. A CNN's sizes (784-8-16-10) are pixels, channels and outputs.

sweep/CALL/AXIS/SIZE changes one size at a time. There avx2 is one thread held to AVX2, and cuda-other the schedule
that auto did not take. online/WEIGHTS trains one network. growth/* adds threads, or makes a size tenfold.
es/CANDIDATESxPARAMETERS is one ask and one tell of an evolution strategy, with the fitnesses on the device.
episodes/* is 16 swing-up episodes of 1,000 steps for each instance, with the download of their results.
start/* times what is done once: compiling a large graph, and a process's first fused kernel.
--check-only sets up and checks each without timing it, which also fills the kernel cache.

With FASCICLE_TEST_DATA set, data/* trains on FANN's data sets in its data/fann, and reports the test errors.
jobs/* reads the workload logs in its data/swf, and trains a swarm on one.
digits/* trains on its data/mnist. cnn/batch and cnn/singles are an epoch of 64 small CNNs, together and one by one.
ranks/* times `fascicle train` under mpirun, on one rank and on two.

)");
  benchmark::PrintDefaultHelp();
}

/// The floor for one sample: fetches as many cache lines as the weights fill. One stream alone is a fifth slower.
class ReadingWeights : public Subject {
 public:
  explicit ReadingWeights(const Workload& workload)
      : plan_(plan(workload.network())),
        instances_(workload.instances),
        bytes_(instances_ * plan_.parameters * sizeof(float), 1) {}

  void call() override {
    constexpr std::size_t streams = 8;
    const std::size_t length = bytes_.size() / streams;
    unsigned sum = 0;
    for (std::size_t line = 0; line < length; line += 64)
      for (std::size_t stream = 0; stream < streams; ++stream) sum += bytes_[stream * length + line];
    benchmark::DoNotOptimize(sum);
  }

  [[nodiscard]] double links() const override { return static_cast<double>(instances_ * plan_.links); }
  [[nodiscard]] std::string label() const override { return fmt::format("{} bytes", bytes_.size()); }

 private:
  PlanSummary plan_;
  std::size_t instances_;
  std::vector<unsigned char> bytes_;
};

std::optional<Device> first_device(const std::string& driver) {
  for (const Device& device : devices()) {
    if (!device.name.starts_with(driver)) continue;
    benchmark::AddCustomContext(device.name, device.description);
    return device;
  }
  fmt::print(stderr, "There is no {0} device here, so the /{0} benchmarks are skipped.\n", driver);
  return std::nullopt;
}

void add_on_device(const Workload& workload, const std::optional<Device>& device) {
  if (!device) return;
  add_benchmark(workload.name + "/" + device->name.substr(0, device->name.find(':')),
                [=] { return on_engine(device->gpu ? workload : workload.cut_for_cpu(), device->name); });
}

void add_in_bf16(Workload workload, const std::optional<Device>& cuda) {
  if (!cuda || !workload.also_in_bf16) return;
  workload.precision = "bf16";
  add_benchmark(workload.name + "/cuda/bf16", [=] { return on_engine(workload, cuda->name); });
}

void add_on_cpu(const Workload& workload) {
  if (workload.schedule == "fused") return;
  add_benchmark(workload.name + "/cpu", [=] { return on_engine(workload, "cpu", 1); });
  add_benchmark(workload.name + "/threads", [=] { return on_engine(workload, "cpu"); });
  if (workload.midsize || workload.topology != Topology::mlp || workload.call == Call::swarm_iteration) return;
  if (workload.samples == 1)
    add_benchmark(workload.name + "/read", [=] { return std::make_unique<ReadingWeights>(workload); });
#ifdef FASCICLE_BENCH_FANN
  add_benchmark(workload.name + "/fann", [=] { return on_fann(workload); });
#endif
}

void add_benchmarks(const std::vector<std::string>& variations) {
  std::vector<Workload> workloads = variations.empty() ? standard_workloads() : std::vector<Workload>{};
  for (const std::string& variation : variations) workloads.push_back(varied_workload(variation));
  const std::optional<Device> cuda = first_device("cuda");
  const std::optional<Device> opencl = first_device("opencl");
  for (const Workload& workload : workloads) {
    add_on_cpu(workload.cut_for_cpu());
    add_on_device(workload, cuda);
    add_in_bf16(workload, cuda);
    add_on_device(workload, opencl);
  }
  if (!variations.empty()) return;
  add_fuzzy_systems({cuda, opencl});
  for (const Workload& workload : swarm_variants()) add_on_device(workload, opencl);
  std::vector<std::string> names{"cpu"};
  for (const std::optional<Device>& device : {cuda, opencl})
    if (device && device->gpu) names.push_back(device->name);
  for (const Workload& workload : online_networks()) {
    add_benchmark(workload.name + "/cpu", [=] { return on_engine(workload, "cpu", 1); });
    add_on_device(workload, cuda);
#ifdef FASCICLE_BENCH_FANN
    add_benchmark(workload.name + "/fann", [=] { return on_fann(workload); });
#endif
  }
  add_sweeps(names);
  add_growth(names);
  add_fault_campaigns(names);
  add_small_cnns(names);
  add_searches(names);
  add_episodes(names);
  add_ranks();
  if (const char* folder = std::getenv("FASCICLE_TEST_DATA")) {
    add_digits(std::filesystem::path(folder) / "data" / "mnist", names);
    add_data_sets(std::filesystem::path(folder) / "data" / "fann", names);
    add_job_logs(std::filesystem::path(folder) / "data" / "swf", names);
  }
}

}  // namespace
}  // namespace fascicle::bench

int main(int argc, char** argv) try {
  std::string shorter = "--benchmark_min_time=0.1";  // first, so that the command line overrides it
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, shorter.data());
  int count = argc + 1;
  benchmark::Initialize(&count, arguments.data(), fascicle::bench::print_help);
  std::vector<std::string> variations(arguments.begin() + 1, arguments.begin() + count);
  const bool timed = std::erase(variations, "--check-only") == 0;
  fascicle::bench::add_benchmarks(variations);
  return fascicle::bench::run_benchmarks(timed) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "fascicle-bench: %s\n", error.what());
  return 2;
}
