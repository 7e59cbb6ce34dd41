#include "train/search/host_strategy.hpp"

#include <algorithm>
#include <cmath>

#include "engine/runtime/host_memory.hpp"
#include "engine/runtime/parallel.hpp"
#include "engine/runtime/ranking.hpp"
#include "train/program_builder.hpp"

namespace fascicle::training {

using namespace engine;

namespace {

double mirrored_into(double value, double low, double high) {
  if (value >= low && value <= high) return value;
  if (low == high) return low;
  const double beyond = std::fmod(value < low ? low - value : value - high, 2 * (high - low));
  const double inside = std::min(beyond, 2 * (high - low) - beyond);
  return value < low ? low + inside : high - inside;
}

}  // namespace

double setting_of(const SearchStart& start, const std::string& name) {
  const auto given = start.options.settings.find(name);
  return given != start.options.settings.end()
             ? given->second.values.at(0)
             : std::ranges::find(start.spec.hyperparameters, name, &Hyperparameter::name)->default_value;
}

HostStrategy::HostStrategy(const SearchStart& start)
    : home_(start.centre), count_(start.candidates.instances()), bounds_(start.bounds) {
  if (const auto& range = start.options.init)
    draw_uniformly(home_, home_.weights, STREAM_WEIGHTS, (*range)[0], (*range)[1]);
  start_ = home_.weights.flat(home_.plan, 0, 1);
  std::vector<float> is_free(start_.size(), 1);
  home_.fixed_parameters.keep_fixed(0, {}, is_free);
  for (std::size_t i = 0; i < is_free.size(); ++i) {
    if (is_free[i] != 0) free_.push_back(i);
  }
  if (free_.empty()) fail("every parameter is frozen or stuck, so there is nothing to search");
  constexpr double floats_each = 8;  // a few arrays of doubles
  require_host_memory(floats_each * count_ * dimension(), fmt::format("the candidates of {}", start.spec.name));
  points_.resize(free_.size() * count_);
  rows_ = home_.backend.allocate(start_.size() * count_);
  losses_ = home_.backend.allocate(scalar_stride(count_));
}

Strategy::Generation HostStrategy::generation() const {
  return {{.instances = count_, .length = static_cast<int>(start_.size()), .interleave = 1},
          rows_.get(),
          true,
          losses_.get()};
}

HostStrategy::Point HostStrategy::point_of(std::span<const float> parameters) const {
  Point point;
  for (const std::size_t i : free_)
    point.push_back(bounds_[0].empty() ? parameters[i] : std::clamp(parameters[i], bounds_[0][i], bounds_[1][i]));
  return point;
}

void HostStrategy::write_parameters(std::span<const double> point, std::span<float> parameters) const {
  std::ranges::copy(start_, parameters.begin());
  for (std::size_t k = 0; k < free_.size(); ++k) {
    const std::size_t i = free_[k];
    parameters[i] =
        static_cast<float>(bounds_[0].empty() ? point[k] : mirrored_into(point[k], bounds_[0][i], bounds_[1][i]));
  }
}

void HostStrategy::for_each_candidate(std::size_t number, const std::function<void(int, Rng&)>& body) const {
  constexpr std::size_t worth_threads = 1U << 14U;
  for_each_index(0, count_, points_.size() >= worth_threads ? home_.requested.threads : 1, [&](int candidate) {
    Rng rng(home_.seed, STREAM_CANDIDATES, candidate, static_cast<int>(number));
    body(candidate, rng);
  });
}

void HostStrategy::propose(std::size_t number) {
  draw(number, points_);
  std::vector<float> rows(start_.size() * count_);
  for_each_candidate(number, [&](int candidate, Rng&) {
    write_parameters(std::span(points_).subspan(candidate * free_.size(), free_.size()),
                     std::span(rows).subspan(candidate * start_.size(), start_.size()));
  });
  home_.backend.upload(rows, rows_.get(), 0);
}

void HostStrategy::learn() {
  std::vector<float> losses(count_);
  home_.backend.download(losses_.get(), 0, losses);
  update(rank_on_host(losses), points_);
}

std::vector<float> HostStrategy::centre() {
  std::vector<float> row(start_.size());
  write_parameters(centre_point(), row);
  return row;
}

std::vector<float> HostStrategy::deviation() {
  std::vector<float> row(start_.size());
  for (std::size_t k = 0; const double each : spread()) row[free_[k++]] = static_cast<float>(each);
  return row;
}

void HostStrategy::set_deviation(std::span<const float> deviation) {
  Point spread;
  for (const std::size_t i : free_) spread.push_back(deviation[i]);
  set_spread(spread);
}

}  // namespace fascicle::training
