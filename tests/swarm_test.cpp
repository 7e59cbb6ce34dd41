// A swarm's moves are random, so each is checked against the range that its rule allows.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support/lesson.hpp"

namespace fascicle::test {
namespace {

struct Pulls {
  double omega = 0.72984;
  double own = 1.49618;
  double leader = 1.49618;
  double clamp = 2;
};

/// One swarm in float64, which takes each move from the trainer once it has checked it.
class Shadow {
 public:
  Shadow(const Lesson& lesson, std::size_t swarm, std::size_t particles, const Pulls& pulls)
      : lesson_(lesson),
        swarm_(swarm),
        pulls_(pulls),
        records_(particles, std::numeric_limits<double>::infinity()),
        bests_(particles) {}

  /// Appends where in its range, from 0 to 1, each new velocity fell.
  void follow(const TrainerState& before, const TrainerState& after, std::vector<double>& places) {
    for (std::size_t p = 0; p < records_.size(); ++p) {
      const std::vector<double> position = widened(of(before, "position", p));
      const double error = lesson_.reference.mse(position, lesson_.inputs, lesson_.targets);
      if (error < records_[p]) std::tie(records_[p], bests_[p]) = std::tie(error, position);
      ASSERT_TRUE(near(of(after, "best", p), bests_[p], 0)) << "particle " << p;
    }
    const std::vector<double>& best = leader();
    for (std::size_t p = 0; p < records_.size(); ++p) {
      for (std::size_t k = 0; k < best.size(); ++k) {
        const double x = of(before, "position", p)[k];
        const double coasting = pulls_.omega * of(before, "velocity", p)[k];
        const double to_own = pulls_.own * (bests_[p][k] - x);
        const double to_leader = pulls_.leader * (best[k] - x);
        const double low = coasting + std::min(to_own, 0.0) + std::min(to_leader, 0.0);
        const double high = coasting + std::max(to_own, 0.0) + std::max(to_leader, 0.0);
        const double v = of(after, "velocity", p)[k];
        ASSERT_GE(v, std::clamp(low, -pulls_.clamp, pulls_.clamp) - 1e-5);
        ASSERT_LE(v, std::clamp(high, -pulls_.clamp, pulls_.clamp) + 1e-5);
        ASSERT_NEAR(of(after, "position", p)[k], x + v, 1e-5);
        if (high - low > 1e-3 && std::max(-low, high) < pulls_.clamp) places.push_back((v - low) / (high - low));
      }
    }
  }

  [[nodiscard]] const std::vector<double>& leader() const {
    return bests_[std::ranges::min_element(records_) - records_.begin()];
  }

 private:
  [[nodiscard]] std::span<const float> of(const TrainerState& state, const std::string& name, std::size_t p) const {
    return row(state.arrays.at(name), swarm_ * records_.size() + p, lesson_.batch.instances() * records_.size());
  }

  const Lesson& lesson_;
  std::size_t swarm_;
  Pulls pulls_;
  std::vector<double> records_;
  std::vector<std::vector<double>> bests_;
};

void expect_moves(const TestPath& path, std::size_t samples, TrainOptions options, const Pulls& pulls) {
  constexpr std::size_t iterations = 6;
  options.trainer = "pso";
  options.epochs = iterations;
  Lesson lesson(path, samples);
  Trainer trainer(lesson.batch, lesson.inputs, lesson.targets, options);
  std::vector<TrainerState> states{trainer.state()};
  while (states.size() <= iterations) {
    trainer.epoch();
    states.push_back(trainer.state());
  }
  path.expect_taken_by(lesson.batch);
  trainer.run();

  std::vector<double> places;
  for (std::size_t swarm = 0; swarm < lesson.batch.instances(); ++swarm) {
    Shadow shadow(lesson, swarm, options.particles, pulls);
    for (std::size_t i = 0; i < iterations; ++i)
      ASSERT_NO_FATAL_FAILURE(shadow.follow(states[i], states[i + 1], places)) << "swarm " << swarm << ", move " << i;
    EXPECT_TRUE(near(lesson.batch.parameters(swarm), shadow.leader(), 0));
  }
  const auto share_below = [&](double limit) {
    return static_cast<double>(std::ranges::count_if(places, [&](double place) { return place < limit; })) /
           places.size();
  };
  EXPECT_NEAR(share_below(0.5), 0.5, 0.07);
  EXPECT_NEAR(share_below(0.25), 0.19, 0.11);  // a quarter under one pull, and an eighth under two equal ones
}

using Swarm = OnPath;
FASCICLE_TEST_ON(Swarm, every_path());

TEST_P(Swarm, MovesByItsRule) {
  expect_moves(path(), 83, {.particles = 3}, {});
  expect_moves(path(), 5, {}, {});
}

TEST_P(Swarm, OfThousandsTakesItsSettings) {
  const TrainOptions options{.settings = {{"omega", 0.4}, {"phi_p", 2}, {"phi_g", 0.3}, {"clamp", 0.35}},
                             .particles = 701};
  expect_moves(path(), 5, options, {0.4, 2, 0.3, 0.35});
}

TEST_P(Swarm, StartsBetweenItsLimits) {
  Lesson lesson(path(), 5);
  const Trainer trainer(lesson.batch, lesson.inputs, lesson.targets, {.trainer = "pso", .init = {{-3, 5}}});
  const TrainerState state = trainer.state();
  for (const char* name : {"position", "velocity"}) {
    EXPECT_NEAR(std::ranges::min(state.arrays.at(name)), -2.95, 0.05);
    EXPECT_NEAR(std::ranges::max(state.arrays.at(name)), 4.95, 0.05);
  }
  EXPECT_NE(state.arrays.at("position"), state.arrays.at("velocity"));
}

}  // namespace
}  // namespace fascicle::test
