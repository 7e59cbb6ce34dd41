#include "bench/episodes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "bench/timing.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::bench {
namespace {

constexpr std::size_t episodes = 16;

struct Policies {
  std::string name;
  std::vector<std::size_t> sizes;
  std::size_t instances;
  std::size_t cpu_instances;
};

class SwingUps final : public Subject {
 public:
  SwingUps(const Network& network, const BatchOptions& options) : batch_(network, options) {
    // The pendulum is chaotic, so only the beginning of an episode can be held against the reference.
    const RolloutOptions beginning{.episodes = episodes, .steps = 30};
    const std::vector<float> actual = batch_.rollout(world_, beginning).returns;
    const std::vector<float> last = batch_.parameters(batch_.instances() - 1);
    const std::vector<float> expected =
        Batch(network, {.device = "reference", .parameters = last}).rollout(world_, beginning).returns;
    const auto close = [&](float a, float b) {
      return std::abs(a - b) <= (batch_.path().precision == "bf16" ? 5e-2 : 1e-4);
    };
    if (!std::ranges::equal(std::span(actual).last(episodes), expected, close))
      throw Error("wrong result: the returns of the last instance");
  }

  void call() override { benchmark::DoNotOptimize(batch_.rollout(world_, {.episodes = episodes})); }

  [[nodiscard]] double links() const override {
    return static_cast<double>(batch_.instances() * episodes * world_.steps() * plan(batch_.network()).links);
  }

  [[nodiscard]] std::string label() const override {
    const Path path = batch_.path();
    return fmt::format("{} x {}: {} {} {} {} {}", batch_.instances(), episodes, path.device, path.schedule, path.lanes,
                       path.precision, path.detail);
  }

 private:
  Environment world_{"swing-up", {{"track", 1e30}}};
  Batch batch_;
};

}  // namespace

void add_episodes(const std::vector<std::string>& devices) {
  const std::vector<Policies> all{
      {"16", {5, 16, 1}, 16384, 256}, {"64", {5, 64, 64, 1}, 1024, 16}, {"few", {5, 32, 32, 1}, 64, 64}};
  for (const Policies& policies : all) {
    const Network network = mlp(policies.sizes, {.activation = {"tanh"}});
    const auto add = [&](const std::string& where, const BatchOptions& options) {
      add_benchmark(fmt::format("episodes/{}/{}", policies.name, where),
                    [=] { return std::make_unique<SwingUps>(network, options); });
    };
    for (const std::string& device : devices) {
      const std::string kind = device.substr(0, device.find(':'));
      const BatchOptions options{.instances = kind == "cpu" ? policies.cpu_instances : policies.instances,
                                 .device = device};
      BatchOptions other = options;
      other.threads = 1;
      if (kind == "cpu") add("cpu", other);
      add(kind == "cpu" ? "threads" : kind, options);
      other.precision = "bf16";
      if (kind == "cuda") add("cuda/bf16", other);
    }
  }
}

}  // namespace fascicle::bench
