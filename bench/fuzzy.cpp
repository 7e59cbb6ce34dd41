#include "bench/fuzzy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "bench/workloads.hpp"

namespace fascicle::bench {
namespace {

class MamdaniOnEngine : public Subject {
 public:
  MamdaniOnEngine(const Mamdani& workload, const std::string& device, std::size_t threads)
      : batch_(workload.network(), {.device = device, .threads = threads}),
        links_(workload.links()),
        inputs_(View(workload.inputs.data(), {workload.rows, 2}), device),
        outputs_(Shape{1, workload.rows, 1}, device) {
    call();
    workload.check(outputs_.to_vector());
  }

  void call() final { batch_.run(inputs_, outputs_); }
  void wait() final { batch_.wait(); }
  [[nodiscard]] double links() const final { return links_; }

  [[nodiscard]] std::string label() const final {
    const Path path = batch_.path();
    return fmt::format("1 x {}: {} {} {} {}", inputs_.shape()[0], path.device, path.schedule, path.lanes, path.detail);
  }

 private:
  Batch batch_;
  double links_;
  Array inputs_;
  Array outputs_;
};

void add_mamdani(const std::string& name, std::size_t rules, std::size_t points,
                 const std::vector<std::optional<Device>>& others) {
  const auto add = [&](const std::string& where, const std::string& device, std::size_t rows, std::size_t threads) {
    add_benchmark(name + "/" + where,
                  [=] { return std::make_unique<MamdaniOnEngine>(Mamdani(rules, points, rows), device, threads); });
  };
  constexpr std::size_t all_rows = 16384;
  add("cpu", "cpu", all_rows / 8, 1);
  add("threads", "cpu", all_rows, 0);
#ifdef FASCICLE_BENCH_FUZZYLITE
  add_benchmark(name + "/fuzzylite", [=] { return on_fuzzylite(Mamdani(rules, points, 16)); });
#endif
  for (const std::optional<Device>& device : others) {
    if (!device) continue;
    add(device->name.substr(0, device->name.find(':')), device->name, device->gpu ? all_rows : all_rows / 64, 0);
  }
}

}  // namespace

Mamdani::Mamdani(std::size_t rules, std::size_t points, std::size_t rows)
    : system{{{"a", -1, 1}, {"b", -1, 1}}, {{"y", -1, 1}}}, points(points), rows(rows) {
  inputs = random_values(6 * rules + 2 * rows);
  const auto drawn = [&] {
    const double value = inputs.back();
    inputs.pop_back();
    return value;
  };
  for (int rule = 1; rule <= static_cast<int>(rules); ++rule) {
    const std::string name = fmt::format("set{}", rule);
    for (FuzzyVariable& input : system.inputs)
      input.sets.push_back({name, "gbellmf", {0.3 + std::abs(drawn()), 2, drawn()}});
    // Narrow, so that the result depends on every rule and not only on the strongest.
    system.outputs[0].sets.push_back({name, "gbellmf", {(1 + std::abs(drawn())) / double(rules), 2, drawn()}});
    system.rules.push_back({{rule, rule}, {rule}});
  }
}

void Mamdani::check(std::span<const float> outputs) const {
  Batch reference(network(), {.device = "reference"});
  for (std::size_t part = 0; part <= 15; ++part) {
    const std::size_t row = part * (rows - 1) / 15;
    const float expected = reference.run(std::span(inputs).subspan(2 * row, 2))[0];
    if (std::abs(outputs[row] - expected) <= 2e-5) continue;
    throw Error(fmt::format("wrong result: row {} has {:.9g} for {:.9g}", row, outputs[row], expected));
  }
}

void add_fuzzy_systems(const std::vector<std::optional<Device>>& others) {
  add_mamdani("mamdani/512", 512, 256, others);
  for (const std::size_t rules : {4, 16, 64, 256, 512}) {
    for (const std::size_t points : {128, 256, 512})
      add_mamdani(fmt::format("mamdani/{}x{}", rules, points), rules, points, others);
  }
}

}  // namespace fascicle::bench
