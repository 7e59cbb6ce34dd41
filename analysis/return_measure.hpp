#pragma once

#include <numeric>
#include <span>
#include <utility>

#include "analysis/measure.hpp"
#include "fascicle/error.hpp"

namespace fascicle::analysis {

/// A policy's mean return. Every trial meets the same episodes.
class ReturnMeasure final : public Measure {
 public:
  ReturnMeasure(Environment environment, const RolloutOptions& options)
      : environment_(std::move(environment)), options_(options) {
    if (options.episodes == 0) throw UsageError("a campaign needs at least one episode");
  }

  [[nodiscard]] bool higher_is_better() const override { return true; }
  [[nodiscard]] std::size_t floats_per_trial() const override {
    return options_.episodes * (2 + environment_.state_names().size());
  }

  [[nodiscard]] std::vector<float> of_trials(std::size_t members, const MemberBatch& batch_of, Path& path) override {
    if (members > 1) throw UsageError("a return is that of one network; pick one, or first convert the mean into one");
    Batch batch = batch_of(0);
    const std::vector<float> returns = batch.rollout(environment_, options_).returns;
    path = batch.path();
    std::vector<float> means;
    for (std::size_t trial = 0; trial < batch.instances(); ++trial) {
      const std::span<const float> own = std::span(returns).subspan(trial * options_.episodes, options_.episodes);
      means.push_back(float(std::accumulate(own.begin(), own.end(), 0.0) / double(own.size())));
    }
    return means;
  }

 private:
  Environment environment_;
  RolloutOptions options_;
};

}  // namespace fascicle::analysis
