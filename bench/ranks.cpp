#include "bench/ranks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"
#include "formats/data/table_writer.hpp"

namespace fascicle::bench {
namespace {

namespace fs = std::filesystem;

fs::path beside_this_program(const char* name) { return fs::canonical("/proc/self/exe").replace_filename(name); }

/// A training job on random rows, in a folder of its own.
class LaunchedJob {
 public:
  LaunchedJob(std::size_t rows, std::size_t columns, std::string words) : words_(std::move(words)) {
    if (!fs::create_directory(folder_)) throw Error(fmt::format("{} is in the way", folder_.string()));
    setenv("FASCICLE_BENCH_FOLDER", folder_.c_str(), 1);
    setenv("FASCICLE_BENCH_PROGRAM", beside_this_program("fascicle").c_str(), 1);
    formats::TableWriter table(folder_ / "rows.npy", std::vector<formats::TableWriter::Column>(columns));
    table.write(random_values(rows * columns, 0));
    table.commit();
  }
  LaunchedJob(const LaunchedJob&) = delete;
  LaunchedJob& operator=(const LaunchedJob&) = delete;
  ~LaunchedJob() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  /// The seconds from the first epoch to the last check, with a thread for each rank.
  [[nodiscard]] double seconds_on(int ranks) const {
    const std::string command = fmt::format(
        "cd \"$FASCICLE_BENCH_FOLDER\" && OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo "
        "PRTE_MCA_prte_if_include=lo mpirun --allow-run-as-root --oversubscribe --bind-to none -np {0} "
        "\"$FASCICLE_BENCH_PROGRAM\" train {1} rows.npy -o {0}.safetensors --scale none --trainer backprop --batch all "
        "--rate {2} --device cpu --threads 1 --quiet --json </dev/null >result.json",
        ranks, words_, learning_rate);
    if (std::system(command.c_str()) != 0) throw Error("this failed: " + command);
    return nlohmann::json::parse(std::ifstream(folder_ / "result.json"))["seconds"];
  }

  void require_same_models() const {
    const auto parameters = [&](const char* file) { return read_model(folder_ / file).parameters; };
    if (parameters("1.safetensors") != parameters("2.safetensors")) throw Error("wrong result: the models differ");
  }

 private:
  fs::path folder_ = fs::temp_directory_path() / fmt::format("fascicle-bench-{}", getpid());
  std::string words_;
};

/// Takes turns between one rank and two, and reports the medians divided by `units`.
void compare_ranks(benchmark::State& state, const LaunchedJob& job, std::size_t units) {
  constexpr int turns = 3;
  std::vector<double> one;
  std::vector<double> two;
  while (state.KeepRunning()) {
    for (int turn = 0; turn < turns; ++turn) {
      one.push_back(job.seconds_on(1));
      two.push_back(job.seconds_on(2));
    }
  }
  job.require_same_models();
  for (std::vector<double>* seconds : {&one, &two}) std::ranges::sort(*seconds);
  state.counters["one_us"] = one[one.size() / 2] * 1e6 / double(units);
  state.counters["two_us"] = two[two.size() / 2] * 1e6 / double(units);
  state.counters["speedup"] = one[one.size() / 2] / two[two.size() / 2];
}

void time_ensemble_on_ranks(benchmark::State& state) {
  constexpr std::size_t epochs = 20;
  compare_ranks(state, {576, 10, fmt::format("mlp:8,16,8,2 --instances 4096 --epochs {}", epochs)}, epochs);
  state.SetLabel("an epoch of 4096 x 576, checks included");
}

// With one link and one row, an epoch is next to nothing, and the exchange and the ranking are what is left.
void time_check_on_ranks(benchmark::State& state, std::size_t instances) {
  const std::size_t checks = std::min<std::size_t>(4'000'000 / instances, 3000);
  compare_ranks(state, {1, 2, fmt::format("mlp:1,1 --instances {} --epochs {} --check-every 1", instances, checks)},
                checks);
  state.SetLabel(fmt::format("a check of {} instances", instances));
}

}  // namespace

void add_ranks() {
  if (!fs::exists(beside_this_program("fascicle-mpi.so"))) {
    fmt::print(stderr, "This build has no MPI, so the ranks/ benchmarks are skipped.\n");
    return;
  }
  add_guarded("ranks/ensemble/batch", time_ensemble_on_ranks);
  for (const std::size_t instances : {2, 8 * 4096, 64 * 4096}) {
    add_guarded(fmt::format("ranks/check/{}", instances),
                [=](benchmark::State& state) { time_check_on_ranks(state, instances); });
  }
}

}  // namespace fascicle::bench
