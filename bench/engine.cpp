#include "bench/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "bench/midsize.hpp"
#include "bench/replay.hpp"

namespace fascicle::bench {
namespace {

/// Random rows on the host and on the device.
struct Rows {
  /// Only the first `distinct` rows are drawn, and the rest repeat them.
  Rows(Shape shape, std::size_t distinct, float low, const std::string& device)
      : drawn(random_values(distinct * shape[shape.rank() - 1], low)), array(upload(shape, device)) {}

  [[nodiscard]] Array upload(Shape shape, const std::string& device) const {
    if (drawn.size() == shape.count()) return {View(drawn.data(), shape), device};
    std::vector<float> all;
    all.reserve(shape.count() + drawn.size());
    while (all.size() < shape.count()) all.insert(all.end(), drawn.begin(), drawn.end());
    return {View(all.data(), shape), device};
  }

  std::vector<float> drawn;
  Array array;
};

void require_near(double actual, double expected, double tolerance, std::size_t instance) {
  if (std::abs(actual - expected) <= tolerance) return;
  throw Error(fmt::format("wrong result: instance {} has {:.9g} for {:.9g}", instance, actual, expected));
}

void require_near(std::span<const float> actual, std::span<const float> expected, std::size_t instance) {
  for (std::size_t k = 0; k < expected.size(); ++k)
    require_near(actual[k], expected[k], 5e-5 * std::max(1.0F, std::abs(expected[k])), instance);
}

/// Parameters for all instances to start from, or none if each draws its own.
std::vector<float> common_start(const Workload& workload) {
  if (!workload.quick) return {};
  std::vector<float> parameters = random_values(workload.network().parameter_count());
  const float scale = 1 / std::sqrt(static_cast<float>(std::ranges::max(workload.sizes)));
  for (float& parameter : parameters) parameter *= scale;
  return parameters;
}

class OnEngine : public Subject {
 public:
  OnEngine(const Workload& workload, const std::string& device, std::size_t threads, const std::vector<float>& start)
      : work_(workload),
        batch_(work_.network(), {.instances = work_.call == Call::swarm_iteration ? 1 : work_.instances,
                                 .device = device,
                                 .schedule = work_.schedule,
                                 .variant = work_.variant,
                                 .threads = threads,
                                 .parameters = start.empty() ? View{} : View(start)}),
        links_(plan(batch_.network()).links),
        inputs_(shape_of(work_.sizes.front()), distinct_rows(), -1, device),
        targets_(shape_of(work_.sizes.back()), distinct_rows(), 0, device),
        results_(work_.call == Call::loss ? Shape{work_.instances} : targets_.array.shape(), device),
        host_results_(work_.call == Call::host_step ? results_.shape().count() : 0) {
    switch (work_.call) {
      case Call::run:
      case Call::host_step: check_outputs(); break;
      case Call::loss: check_errors(); break;
      case Call::online_epoch:
      case Call::offline_epoch: check_epoch(); break;
      case Call::swarm_iteration: check_swarm(); break;
      case Call::adam_epoch: throw Error("only a mid-size workload can be trained by Adam");
    }
  }

  void call() final {
    switch (work_.call) {
      case Call::run: batch_.run(inputs_.array, results_); break;
      case Call::host_step: batch_.step(inputs_.drawn, host_results_); break;
      case Call::loss: batch_.loss(inputs_.array, targets_.array, results_); break;
      default: trainer_->epoch();
    }
  }

  void wait() final { batch_.wait(); }

  [[nodiscard]] double links() const final { return static_cast<double>(links_ * work_.instances * work_.samples); }

  [[nodiscard]] std::string label() const final {
    const Path path = batch_.path();
    return fmt::format("{} x {}: {} {} {} {}", work_.instances, work_.samples, path.device, path.schedule, path.lanes,
                       path.detail);
  }

  /// The least that a call must compute, and the weights and arrays that it must touch.
  [[nodiscard]] benchmark::UserCounters counters() const final {
    const bool learns = work_.call == Call::online_epoch || work_.call == Call::offline_epoch;
    // Backprop passes a link three times, but no error goes back to the inputs.
    const std::size_t passes = learns ? 3 * links_ - work_.links_from_inputs() : links_;
    const std::size_t floats = work_.instances * batch_.network().parameter_count() + inputs_.array.shape().count() +
                               targets_.array.shape().count();
    return {{"flops", 2.0 * double(passes * work_.instances * work_.samples)},
            {"bytes", double(floats * sizeof(float))}};
  }

 private:
  [[nodiscard]] bool own_rows() const { return work_.call == Call::run || work_.call == Call::host_step; }

  [[nodiscard]] Shape shape_of(std::size_t columns) const {
    return own_rows() ? Shape{work_.instances, work_.samples, columns} : Shape{work_.samples, columns};
  }

  [[nodiscard]] std::size_t checked_samples() const {
    return std::min(work_.samples, 2 + (work_.quick ? 50'000 : 100'000'000) / links_);
  }

  /// Rows whose order does not matter repeat if there are many, which changes no time and keeps the check short.
  [[nodiscard]] std::size_t distinct_rows() const {
    return work_.call == Call::offline_epoch || work_.call == Call::loss ? checked_samples() : shape_of(1).count();
  }

  [[nodiscard]] std::set<std::size_t> checked() const {
    if (work_.quick) return {batch_.instances() - 1};
    return {0, batch_.instances() / 2, batch_.instances() - 1};
  }

  [[nodiscard]] Batch reference(std::size_t instance) const {
    const std::vector<float> parameters = batch_.parameters(instance);
    return Batch(batch_.network(), {.device = "reference", .parameters = parameters});
  }

  void check_outputs() {
    const auto part = [&](const std::vector<float>& all, std::size_t instance) {
      return std::span(all).subspan(instance * (all.size() / work_.instances), all.size() / work_.instances);
    };
    call();
    const std::vector<float> outputs = work_.call == Call::run ? results_.to_vector() : host_results_;
    for (const std::size_t i : checked()) {
      const std::span inputs = part(inputs_.drawn, i).first(checked_samples() * work_.sizes.front());
      require_near(part(outputs, i), reference(i).run(inputs), i);
    }
  }

  void check_errors() {
    call();
    const std::vector<float> errors = results_.to_vector();
    const std::size_t rounds = work_.samples / distinct_rows();
    for (const std::size_t i : checked()) {
      Batch exact = reference(i);
      const auto sum_over = [&](std::size_t rows) {
        if (rows == 0) return 0.0;
        return double(rows) * exact.loss(std::span(inputs_.drawn).first(rows * work_.sizes.front()),
                                         std::span(targets_.drawn).first(rows * work_.sizes.back()))[0];
      };
      const double sum = double(rounds) * sum_over(distinct_rows()) + sum_over(work_.samples % distinct_rows());
      const double mean = sum / double(work_.samples);
      require_near(errors[i], mean, 5e-5 * std::max(1.0, mean), i);
    }
  }

  void check_epoch() {
    trainer_.emplace(batch_, inputs_.array, targets_.array,
                     TrainOptions{.trainer = "backprop",
                                  .settings = {{"rate", learning_rate}},
                                  .batch = work_.call == Call::online_epoch ? 1 : all_samples});
    std::map<std::size_t, std::vector<float>> starts;
    for (const std::size_t i : checked()) starts[i] = batch_.parameters(i);
    call();
    // Every update rounds a weight, which tells in a long online epoch.
    const double drift = work_.call == Call::online_epoch ? std::max(1.0, double(work_.samples) / 512) : 1;
    for (const auto& [i, start] : starts) {
      const std::vector<double> expected = replay_epoch(work_, start, inputs_.drawn, targets_.drawn);
      const std::vector<float> actual = batch_.parameters(i);
      for (std::size_t k = 0; k < actual.size(); ++k) {
        const double rounding = 4e-6 * drift * (std::abs(expected[k]) + 0.02);
        require_near(actual[k], expected[k], 0.01 * std::abs(expected[k] - start[k]) + rounding, i);
      }
    }
  }

  void check_swarm() {
    trainer_.emplace(batch_, inputs_.array, targets_.array,
                     TrainOptions{.trainer = "pso", .epochs = 2, .particles = work_.instances});
    const TrainResult result = trainer_->run();
    require_near(result.mse, reference(0).loss(inputs_.drawn, targets_.drawn), 0);
  }

  Workload work_;
  Batch batch_;
  std::size_t links_;
  Rows inputs_;
  Rows targets_;
  Array results_;
  std::vector<float> host_results_;
  std::optional<Trainer> trainer_;
};

}  // namespace

std::unique_ptr<Subject> on_engine(const Workload& workload, const std::string& device, std::size_t threads) {
  if (workload.midsize || workload.precision != "float32") return midsize_on_engine(workload, device, threads);
  return std::make_unique<OnEngine>(workload, device, threads, common_start(workload));
}

}  // namespace fascicle::bench
