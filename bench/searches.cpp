#include "bench/searches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "bench/timing.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::bench {
namespace {

struct SearchSize {
  std::size_t candidates;
  std::vector<std::size_t> layers;
};

/// The candidates' ranks, which also serve as their losses.
std::vector<float> shuffled_ranks(std::size_t count) {
  std::vector<float> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0.0F);
  std::ranges::shuffle(ranks, std::mt19937(count));
  return ranks;
}

class AskAndTell final : public Subject {
 public:
  AskAndTell(const Network& network, std::size_t candidates, const std::string& device)
      : batch_(network, {.instances = candidates, .device = device}),
        search_(batch_, Direction::minimize, {.settings = {{"rate", 1}}}),
        losses_(shuffled_ranks(candidates), device) {
    check_first_generation();
  }

  void call() override {
    search_.ask();
    search_.tell(losses_);
  }

  void wait() override { batch_.wait(); }

  [[nodiscard]] double links() const override {
    return static_cast<double>(batch_.instances() * batch_.network().parameter_count());
  }

  [[nodiscard]] std::string label() const override { return "ask and tell"; }

 private:
  /// The centre must move by the candidates' offsets, weighted by merits that fall linearly with their ranks.
  void check_first_generation() {
    const std::vector<float> ranks = losses_.to_vector();
    const std::vector<float> before = search_.centre();
    const std::vector<float> rows = search_.ask().parameters();
    search_.tell(losses_);
    const auto count = static_cast<double>(ranks.size());
    std::vector<double> expected(before.begin(), before.end());
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      const double merit = (1 - 2 * ranks[i] / (count - 1)) * 2 / count;
      for (std::size_t p = 0; p < before.size(); ++p) expected[p] += merit * (rows[i * before.size() + p] - before[p]);
    }
    const auto close = [](float got, double wanted) { return std::abs(got - wanted) <= 1e-6; };
    if (!std::ranges::equal(search_.centre(), expected, close))
      throw Error("wrong result: the centre after one generation");
  }

  Batch batch_;
  Search search_;
  Array losses_;
};

}  // namespace

void add_searches(const std::vector<std::string>& devices) {
  const std::vector<SearchSize> sizes{
      {1024, {5, 16, 1}}, {16384, {5, 16, 1}}, {262144, {5, 16, 1}}, {1024, {17, 256, 256, 6}}};
  for (const SearchSize& size : sizes) {
    const Network network = mlp(size.layers);
    for (const std::string& device : devices) {
      const std::string kind = device.substr(0, device.find(':'));
      add_benchmark(
          fmt::format("es/{}x{}/{}", size.candidates, network.parameter_count(), kind == "cpu" ? "threads" : kind),
          [=] { return std::make_unique<AskAndTell>(network, size.candidates, device); });
    }
  }
}

}  // namespace fascicle::bench
