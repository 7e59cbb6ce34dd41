#include "bench/midsize.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "engine/reference/reference.hpp"

namespace fascicle::bench {
namespace {

constexpr double adam_rate = 1e-4;
constexpr std::size_t reference_links_per_check = 30'000'000;  // about a second's worth

/// Sequences in mini-batches, each of which repeats a few distinct ones. The reference computes only those, and so can
/// follow a call of the full size. Without delays a sequence is one row.
struct RepeatedSequences {
  RepeatedSequences(std::size_t minibatches, std::size_t minibatch, std::size_t distinct, std::size_t floats, float low)
      : minibatch(minibatch), floats(floats), values(random_values(minibatches * minibatch * floats, low)) {
    for (std::size_t update = 0; update < minibatches; ++update) {
      for (std::size_t k = distinct; k < minibatch; ++k)
        std::ranges::copy(at(update, k % distinct), &values[(update * minibatch + k) * floats]);
    }
  }

  [[nodiscard]] std::span<const float> at(std::size_t update, std::size_t k) const {
    return std::span(values).subspan((update * minibatch + k) * floats, floats);
  }

  std::size_t minibatch;
  std::size_t floats;  ///< in a sequence
  std::vector<float> values;
};

/// Kingma and Ba's, with the engine's defaults.
class TextbookAdam {
 public:
  explicit TextbookAdam(std::size_t parameters) : first_(parameters), second_(parameters) {}

  void update(std::vector<double>& parameters, const std::vector<double>& gradient) {
    ++updates_;
    const double first_share = 1 - std::pow(0.9, updates_);
    const double second_share = 1 - std::pow(0.999, updates_);
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      first_[k] += 0.1 * (gradient[k] - first_[k]);
      second_[k] += 0.001 * (gradient[k] * gradient[k] - second_[k]);
      parameters[k] -= adam_rate * first_[k] / first_share / (std::sqrt(second_[k] / second_share) + 1e-8);
    }
  }

 private:
  std::vector<double> first_;
  std::vector<double> second_;
  int updates_ = 0;
};

class MidsizeOnEngine : public Subject {
 public:
  MidsizeOnEngine(const Workload& workload, const std::string& device, std::size_t threads)
      : work_(workload),
        device_(device),
        batch_(work_.network(), {.instances = work_.instances,
                                 .device = device,
                                 .schedule = work_.schedule,
                                 .variant = work_.variant,
                                 .threads = threads,
                                 .precision = work_.precision}),
        links_(plan(batch_.network()).links),
        minibatch_(work_.call == Call::adam_epoch ? std::min(work_.minibatch, work_.samples) : work_.samples),
        updates_(work_.samples / minibatch_),
        rows_(updates_ * minibatch_ * work_.steps),
        results_(work_.call == Call::run ? shape_of(work_.sizes.back()) : Shape{work_.instances}, device) {
    const std::vector<float> inputs = random_values(shape_of(work_.sizes.front()).count());
    if (work_.call == Call::run) {
      inputs_.emplace(View(inputs.data(), shape_of(work_.sizes.front())), device_);
      check_outputs(inputs);
      return;
    }
    const std::size_t passes = learns() ? 3 : 1;
    const std::size_t affordable = reference_links_per_check / (passes * links_ * updates_ * work_.steps);
    distinct_ =
        std::min(std::max<std::size_t>(affordable, 3) | 1U, minibatch_);  // odd, so that no tile is like the next
    const RepeatedSequences few_inputs(updates_, minibatch_, distinct_, work_.steps * work_.sizes.front(), -1);
    const RepeatedSequences few_targets(updates_, minibatch_, distinct_, work_.steps * work_.sizes.back(), 0);
    use_rows(few_inputs.values, few_targets.values);
    learns() ? check_epoch(few_inputs, few_targets) : check_error(few_inputs, few_targets);
    use_rows(inputs, random_values(rows_ * work_.sizes.back(), 0));
  }

  void call() final {
    switch (work_.call) {
      case Call::run: batch_.run(*inputs_, results_); break;
      case Call::loss: batch_.loss(*inputs_, *targets_, results_); break;
      default: trainer_->epoch();
    }
  }

  void wait() final { batch_.wait(); }

  [[nodiscard]] double links() const final { return static_cast<double>(links_ * work_.instances * rows_); }

  [[nodiscard]] std::string label() const final {
    const Path path = batch_.path();
    return fmt::format("{} x {}: {} {} {} {} {}", work_.instances, updates_ * minibatch_, path.device, path.schedule,
                       path.lanes, path.precision, path.detail);
  }

  /// The least that a call must compute, and the weights and arrays that it must touch.
  [[nodiscard]] benchmark::UserCounters counters() const final {
    // Training passes a link three times, but no delta goes back to the inputs.
    const std::size_t passes = learns() ? 3 * links_ - work_.links_from_inputs() : links_;
    const std::size_t floats = work_.instances * batch_.network().parameter_count() +
                               shape_of(work_.sizes.front() + work_.sizes.back()).count();
    return {{"flops", 2.0 * double(passes * work_.instances * rows_)}, {"bytes", double(floats * sizeof(float))}};
  }

 private:
  [[nodiscard]] bool learns() const { return work_.call == Call::adam_epoch || work_.call == Call::offline_epoch; }
  [[nodiscard]] bool rounded() const { return batch_.path().precision == "bf16"; }

  [[nodiscard]] Shape shape_of(std::size_t columns) const {
    return work_.call == Call::run ? Shape{work_.instances, rows_, columns} : Shape{rows_, columns};
  }

  void use_rows(const std::vector<float>& inputs, const std::vector<float>& targets) {
    batch_.wait();
    trainer_.reset();
    inputs_.emplace(View(inputs.data(), shape_of(work_.sizes.front())), device_);
    targets_.emplace(View(targets.data(), shape_of(work_.sizes.back())), device_);
    if (!learns()) return;
    const bool adam = work_.call == Call::adam_epoch;
    trainer_.emplace(batch_, *inputs_, *targets_,
                     TrainOptions{.trainer = adam ? "adam" : "backprop",
                                  .settings = {{"rate", adam ? adam_rate : learning_rate}},
                                  .batch = adam ? minibatch_ : all_samples,
                                  .shuffle = false,
                                  .sequence_length = work_.steps});
  }

  /// For the call that was made last.
  [[nodiscard]] Reference reference() const {
    return Reference(batch_.network(), 1, 0, rounded() ? Reference::Operands::bfloat16 : Reference::Operands::exact);
  }

  [[nodiscard]] std::vector<double> parameters_of(std::size_t instance) const {
    const std::vector<float> parameters = batch_.parameters(instance);
    return {parameters.begin(), parameters.end()};
  }

  /// The share of a mini-batch that the k-th distinct sequence has.
  [[nodiscard]] double share_of(std::size_t k) const {
    const std::size_t repeats = (minibatch_ - k + distinct_ - 1) / distinct_;
    return double(repeats) / double(minibatch_);
  }

  /// In bfloat16, a sum that differs in its last bit may round to the next value, which is 0.4% to 0.8% away.
  void require_close(double actual, double expected, std::size_t instance) const {
    if (std::abs(actual - expected) <= (rounded() ? 1e-2 : 5e-5) * std::max(1.0, std::abs(expected))) return;
    throw Error(fmt::format("wrong result: instance {} has {:.9g} for {:.9g}", instance, actual, expected));
  }

  void check_outputs(std::span<const float> inputs) {
    call();
    const std::vector<float> outputs = results_.to_vector();
    const std::size_t checked_rows = std::min(rows_, 1 + reference_links_per_check / (3 * links_));
    for (const std::size_t i : std::set<std::size_t>{0, work_.instances / 2, work_.instances - 1}) {
      const std::span own = inputs.subspan(i * rows_ * work_.sizes.front(), checked_rows * work_.sizes.front());
      std::vector<double> state(reference().state_size());
      const std::vector<double> expected = reference().run(parameters_of(i), own, state);
      for (std::size_t k = 0; k < expected.size(); ++k)
        require_close(outputs[i * rows_ * work_.sizes.back() + k], expected[k], i);
    }
  }

  void check_error(const RepeatedSequences& inputs, const RepeatedSequences& targets) {
    call();
    const Reference exact = reference();
    const std::vector<double> parameters = parameters_of(work_.instances - 1);
    double expected = 0;
    for (std::size_t k = 0; k < distinct_; ++k)
      expected += share_of(k) * exact.mse(parameters, inputs.at(0, k), targets.at(0, k));
    require_close(results_.to_vector().back(), expected, work_.instances - 1);
  }

  [[nodiscard]] std::vector<double> after_epoch(std::vector<double> parameters, const RepeatedSequences& inputs,
                                                const RepeatedSequences& targets) const {
    const Reference exact = reference();
    TextbookAdam adam(parameters.size());
    for (std::size_t update = 0; update < updates_; ++update) {
      std::vector<double> gradient(parameters.size());
      for (std::size_t k = 0; k < distinct_; ++k) {
        const std::vector<double> one =
            exact.gradient(parameters, inputs.at(update, k), targets.at(update, k), Loss::mse);
        const double share = share_of(k);
        for (std::size_t p = 0; p < one.size(); ++p) gradient[p] += share * one[p];
      }
      if (work_.call == Call::adam_epoch) {
        adam.update(parameters, gradient);
      } else {
        for (std::size_t p = 0; p < gradient.size(); ++p) parameters[p] -= learning_rate * gradient[p];
      }
    }
    return parameters;
  }

  /// Compares what the epoch changed, in the Euclidean norm over each layer's weights and over the biases. Single
  /// weights cannot be held to a bound: Adam takes a full step for a gradient that is only rounding, as at ReLU's kink.
  void check_epoch(const RepeatedSequences& inputs, const RepeatedSequences& targets) {
    const std::size_t instance = work_.instances - 1;
    const std::vector<double> start = parameters_of(instance);
    call();
    const std::vector<float> actual = batch_.parameters(instance);
    const std::vector<double> expected = after_epoch(start, inputs, targets);
    std::vector<std::size_t> bounds{0};
    for (const Network trained = batch_.network().with_parameters(actual); const Links& entry : trained.links)
      bounds.push_back(bounds.back() + entry.weights.size());
    bounds.push_back(actual.size());
    for (std::size_t part = 1; part < bounds.size(); ++part) {
      const auto distance_to = [&](const auto& parameters) {
        double sum = 0;
        for (std::size_t p = bounds[part - 1]; p < bounds[part]; ++p) sum += std::pow(parameters[p] - expected[p], 2);
        return std::sqrt(sum);
      };
      const double storage = distance_to(std::vector<float>(expected.begin(), expected.end()));
      if (distance_to(actual) <= (rounded() ? 0.25 : 0.05) * distance_to(start) + 4 * storage) continue;
      throw Error(
          fmt::format("wrong result: parameters {} to {} of instance {} are off by {:.3g} in a change of {:.3g}",
                      bounds[part - 1], bounds[part] - 1, instance, distance_to(actual), distance_to(start)));
    }
  }

  Workload work_;
  std::string device_;
  Batch batch_;
  std::size_t links_;
  std::size_t minibatch_;  ///< all the samples, unless the call is Adam's
  std::size_t updates_;    ///< samples that fill no mini-batch are left out, as the peers need
  std::size_t rows_;
  std::size_t distinct_ = 0;  ///< sequences in a mini-batch of the check
  Array results_;
  std::optional<Array> inputs_;
  std::optional<Array> targets_;
  std::optional<Trainer> trainer_;
};

}  // namespace

std::unique_ptr<Subject> midsize_on_engine(const Workload& workload, const std::string& device, std::size_t threads) {
  return std::make_unique<MidsizeOnEngine>(workload, device, threads);
}

}  // namespace fascicle::bench
