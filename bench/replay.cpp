#include "bench/replay.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

namespace fascicle::bench {
namespace {

struct Curve {
  double (*value)(double potential);
  double (*slope)(double value);
};

Curve curve_of(const std::string& kind) {
  if (kind == "sigmoid") return {[](double u) { return 1 / (1 + std::exp(-u)); }, [](double y) { return y * (1 - y); }};
  if (kind == "tanh") return {[](double u) { return std::tanh(u); }, [](double y) { return 1 - y * y; }};
  if (kind == "relu") return {[](double u) { return std::max(u, 0.0); }, [](double y) { return y > 0 ? 1.0 : 0.0; }};
  throw Error("training can be checked for sigmoid, tanh and relu, but not for " + kind);
}

/// Adds `step` times one sample's gradient at `from` to `to`, which may be the same vector.
void backpropagate(const std::vector<std::size_t>& sizes, Curve curve, const float* input, const float* target,
                   double step, const std::vector<double>& from, std::vector<double>& to) {
  std::size_t weight = 0;
  std::size_t bias = from.size() - std::reduce(sizes.begin() + 1, sizes.end());
  std::vector<std::vector<double>> signals{{input, input + sizes[0]}};
  for (const std::size_t size : std::span(sizes).subspan(1)) {
    const std::vector<double>& below = signals.back();
    std::vector<double> layer(size);
    for (double& signal : layer) {
      signal = curve.value(std::transform_reduce(below.begin(), below.end(), &from[weight], from[bias++]));
      weight += below.size();
    }
    signals.push_back(layer);
  }

  std::vector<double> errors = signals.back();
  for (std::size_t i = 0; i < errors.size(); ++i) errors[i] -= target[i];
  for (std::size_t layer = sizes.size() - 1; layer > 0; --layer) {
    const std::vector<double>& below = signals[layer - 1];
    std::vector<double> errors_below(below.size());
    for (std::size_t neuron = sizes[layer]; neuron-- > 0;) {
      const double delta = errors[neuron] * curve.slope(signals[layer][neuron]);
      weight -= below.size();
      for (std::size_t k = 0; k < below.size(); ++k) errors_below[k] += delta * from[weight + k];
      for (std::size_t k = 0; k < below.size(); ++k) to[weight + k] += step * delta * below[k];
      to[--bias] += step * delta;
    }
    errors = errors_below;
  }
}

}  // namespace

std::vector<double> replay_epoch(const Workload& workload, std::span<const float> parameters,
                                 std::span<const float> inputs, std::span<const float> targets) {
  const std::vector<std::size_t>& sizes = workload.sizes;
  const Curve curve = curve_of(workload.network().neurons.back().activation[0].kind);
  const bool online = workload.call == Call::online_epoch;
  std::vector<double> trained(parameters.begin(), parameters.end());
  const std::vector<double> start = online ? std::vector<double>{} : trained;
  const std::size_t rows = inputs.size() / sizes.front();
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t repeats = (workload.samples - row + rows - 1) / rows;
    const double share = online ? 1 : static_cast<double>(repeats) / static_cast<double>(workload.samples);
    backpropagate(sizes, curve, &inputs[row * sizes.front()], &targets[row * sizes.back()], -learning_rate * share,
                  online ? trained : start, trained);
  }
  return trained;
}

}  // namespace fascicle::bench
