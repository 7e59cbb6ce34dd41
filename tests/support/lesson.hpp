#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/reference/reference.hpp"
#include "fascicle/fascicle.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"
#include "tests/support/rules.hpp"

namespace fascicle::test {

/// A batch with random weights, and random rows to train it on.
struct Lesson {
  Lesson(const TestPath& path, std::size_t samples, const Network& network = mlp({2, 3, 2}, {.activation = {"tanh"}}))
      : samples(samples),
        inputs(uniform(samples * network.input_count(), 1)),
        targets(uniform(samples * network.output_count(), 2, 0)),
        start(random_parameters(network, path.instances(), 3)),
        batch(path.batch(network, {.instances = path.instances(), .parameters = start})),
        reference(batch.network()) {}

  TrainResult train(const TrainOptions& options) { return fascicle::train(batch, inputs, targets, options); }

  [[nodiscard]] std::vector<double> start_of(std::size_t instance) const {
    return widened(row(start, instance, batch.instances()));
  }

  [[nodiscard]] std::span<const float> rows(const std::vector<float>& all, std::size_t first, std::size_t count) const {
    const std::size_t columns = all.size() / samples;
    return std::span(all).subspan(first * columns, count * columns);
  }

  /// What backprop, one sample at a time, makes of an instance's starting weights, by the reference's gradients.
  [[nodiscard]] std::vector<double> after_online_backprop(std::size_t instance, std::size_t epochs, double rate,
                                                          double momentum) const {
    std::vector<double> weights = start_of(instance);
    std::vector<Rule> rules(weights.size(), backprop_rule(rate, momentum));
    for (std::size_t step = 0; step < epochs * samples; ++step) {
      const std::vector<double> gradient =
          reference.gradient(weights, rows(inputs, step % samples, 1), rows(targets, step % samples, 1), Loss::mse);
      for (std::size_t k = 0; k < weights.size(); ++k) weights[k] = rules[k](weights[k], gradient[k]);
    }
    return weights;
  }

  std::size_t samples;
  std::vector<float> inputs;
  std::vector<float> targets;
  std::vector<float> start;
  Batch batch;
  Reference reference;
};

}  // namespace fascicle::test
