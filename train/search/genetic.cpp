// A genetic algorithm with truncation selection and Gaussian mutation. The best candidate goes into the next generation
// unchanged, and is measured again there, so that one lucky fitness does not keep it in the lead.

#include <algorithm>
#include <cmath>

#include "train/saved_state.hpp"
#include "train/search/host_strategy.hpp"

namespace fascicle::training {
namespace {

class GeneticAlgorithm final : public HostStrategy {
 public:
  explicit GeneticAlgorithm(const SearchStart& start)
      : HostStrategy(start),
        kept_(std::max(static_cast<int>(std::lround(setting_of(start, "parents") * count())), 1)),
        deviation_(dimension()) {
    const engine::DeviceBatch& batch = start.candidates;
    const std::size_t width = batch.plan.summary.parameters;
    std::vector<float> rows = batch.weights.flat(batch.plan, 0, count());
    std::swap_ranges(rows.data(), rows.data() + (batch.best() > 0 ? width : 0), rows.data() + batch.best() * width);
    for (int i = 0; i < count(); ++i) {
      const std::span<float> row = std::span(rows).subspan(i * width, width);
      engine::Rng rng(start.centre.seed, engine::STREAM_POSITIONS, i);
      for (std::size_t p = 0; start.options.init && p < width; ++p)
        row[p] = rng.between(static_cast<int>(p), (*start.options.init)[0], (*start.options.init)[1]);
      std::ranges::copy(point_of(row), std::back_inserter(ranked_));
    }
  }

  void save(TrainerState& state) override {
    save_wide<double>(state, "ranked", ranked_);
    save_wide<double>(state, "deviation", deviation_);
  }

  void restore(const TrainerState& state) override {
    restore_wide<double>(state, "ranked", ranked_);
    restore_wide<double>(state, "deviation", deviation_);
  }

 private:
  // The batch's instances have no ranking yet, so each is the parent of one of the first generation.
  void draw(std::size_t number, std::span<double> points) override {
    const std::size_t n = dimension();
    for_each_candidate(number, [&](int child, engine::Rng& rng) {
      const int parent = number == 0 || child == 0 ? child : rng.integer_below(0, kept_);
      for (int k = 0; k < dimension(); ++k)
        points[child * n + k] = ranked_[parent * n + k] + (child == 0 ? 0 : deviation_[k] * rng.normal(2 + k));
    });
  }

  void update(std::span<const std::size_t> ranking, std::span<const double> points) override {
    const std::size_t n = dimension();
    for (int place = 0; place < kept_; ++place)
      std::ranges::copy(points.subspan(ranking[place] * n, n), &ranked_[place * n]);
  }

  [[nodiscard]] Point centre_point() const override { return {ranked_.begin(), ranked_.begin() + dimension()}; }
  [[nodiscard]] Point spread() const override { return deviation_; }
  void set_spread(const Point& spread) override { deviation_ = spread; }

  int kept_;                    // the candidates that become parents
  std::vector<double> ranked_;  // their points, the best first
  Point deviation_;
};

}  // namespace

std::unique_ptr<Strategy> genetic_algorithm(const SearchStart& start) {
  return std::make_unique<GeneticAlgorithm>(start);
}

}  // namespace fascicle::training
