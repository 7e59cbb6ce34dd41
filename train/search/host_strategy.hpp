#pragma once

#include <functional>

#include "engine/runtime/rng.hpp"
#include "train/search/strategy.hpp"

namespace fascicle::training {

/// The base of the strategies that run on the host. They see *points*: the free parameters only, in float64 and without
/// bounds. A point outside the bounds stands for its mirror image inside them.
class HostStrategy : public Strategy {
 public:
  [[nodiscard]] Generation generation() const final;
  void propose(std::size_t number) final;
  void learn() final;
  [[nodiscard]] std::vector<float> centre() final;
  [[nodiscard]] std::vector<float> deviation() final;
  void set_deviation(std::span<const float> deviation) final;

 protected:
  using Point = std::vector<double>;

  explicit HostStrategy(const SearchStart& start);

  /// Fills the candidates' points, which lie one after another.
  virtual void draw(std::size_t number, std::span<double> points) = 0;
  /// Takes the candidates from the best to the worst.
  virtual void update(std::span<const std::size_t> ranking, std::span<const double> points) = 0;
  [[nodiscard]] virtual Point centre_point() const = 0;
  [[nodiscard]] virtual Point spread() const = 0;
  virtual void set_spread(const Point& spread) = 0;

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int dimension() const { return static_cast<int>(free_.size()); }
  [[nodiscard]] Point point_of(std::span<const float> parameters) const;
  /// Calls `body` for each candidate, on several threads, with its random numbers in this generation.
  void for_each_candidate(std::size_t number, const std::function<void(int candidate, engine::Rng& rng)>& body) const;

 private:
  void write_parameters(std::span<const double> point, std::span<float> parameters) const;

  engine::DeviceBatch& home_;
  int count_;
  std::array<std::vector<float>, 2> bounds_;
  std::vector<float> start_;  // has the values of the fixed parameters
  std::vector<std::size_t> free_;
  std::vector<double> points_;
  engine::Buffer rows_;
  engine::Buffer losses_;
};

/// The value of a setting that the search has.
double setting_of(const SearchStart& start, const std::string& name);

}  // namespace fascicle::training
