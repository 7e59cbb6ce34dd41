#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/reference.hpp"
#include "fascicle/fascicle.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"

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

  std::size_t samples;
  std::vector<float> inputs;
  std::vector<float> targets;
  std::vector<float> start;
  Batch batch;
  Reference reference;
};

}  // namespace fascicle::test
