// Exact nearest neighbours by a k-d tree. The search takes about n log n steps in a few dimensions. In many dimensions
// no exact method can skip most pairs, so a leaf is laid out for the compiler to compare all its points at once.

#include "train/neighbours.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>

#include "engine/runtime/scope.hpp"

namespace fascicle::training {
namespace {

class KdTree {
 public:
  using Point = std::vector<float>;

  explicit KdTree(const std::vector<Point>& points) : dimensions_(points.front().size()), gaps_(dimensions_) {
    std::vector<const Point*> distinct;
    distinct.reserve(points.size());
    for (const Point& point : points) distinct.push_back(&point);
    const auto coordinates = [](const Point* point) -> const Point& { return *point; };
    std::ranges::sort(distinct, {}, coordinates);
    distinct.erase(std::ranges::unique(distinct, {}, coordinates).begin(), distinct.end());
    build(distinct);
  }

  /// The least squared distance from `query` that is not 0.
  double nearest_squared(const Point& query) {
    double nearest = std::numeric_limits<double>::infinity();
    search(0, query, 0, nearest);
    return nearest;
  }

 private:
  static constexpr std::size_t leaf_size = 16;

  /// The lower child of an inner node is the next node.
  struct Node {
    std::size_t upper = 0;  // 0 for a leaf
    std::size_t axis = 0;
    double split = 0;
    std::size_t leaf = 0;  // where a leaf's [dimensions, leaf_size] coordinates start
  };

  [[nodiscard]] std::size_t widest_axis(std::span<const Point*> points) const {
    std::size_t widest = 0;
    double most = 0;
    for (std::size_t axis = 0; axis < dimensions_; ++axis) {
      const auto [low, high] = std::ranges::minmax(points, {}, [&](const Point* point) { return (*point)[axis]; });
      const double extent = double{(*high)[axis]} - (*low)[axis];
      if (extent <= most) continue;
      most = extent;
      widest = axis;
    }
    return widest;
  }

  void build(std::span<const Point*> points) {
    engine::poll();
    if (points.size() <= leaf_size) {
      nodes_.push_back({.leaf = leaves_.size()});
      for (std::size_t axis = 0; axis < dimensions_; ++axis) {
        // A leaf that is not full repeats its points.
        for (std::size_t i = 0; i < leaf_size; ++i) leaves_.push_back((*points[i % points.size()])[axis]);
      }
      return;
    }
    const std::size_t axis = widest_axis(points);
    const std::size_t lower = (points.size() / 2 + leaf_size - 1) / leaf_size * leaf_size;
    std::ranges::nth_element(points, points.begin() + static_cast<std::ptrdiff_t>(lower), {},
                             [&](const Point* point) { return (*point)[axis]; });
    const std::size_t node = nodes_.size();
    nodes_.push_back({.axis = axis, .split = (*points[lower])[axis]});
    build(points.first(lower));
    nodes_[node].upper = nodes_.size();
    build(points.subspan(lower));
  }

  void search_leaf(const double* leaf, const Point& query, double& nearest) const {
    std::array<double, leaf_size> sums{};
    for (std::size_t axis = 0; axis < dimensions_; ++axis, leaf += leaf_size) {
      const double coordinate = query[axis];
#pragma GCC unroll 16
      for (std::size_t i = 0; i < leaf_size; ++i) sums[i] += (leaf[i] - coordinate) * (leaf[i] - coordinate);
    }
    for (const double sum : sums) {
      if (sum < nearest && sum > 0) nearest = sum;
    }
  }

  /// `bound` is the squared distance from the query to the node's cell, which is the sum of `gaps_`.
  void search(std::size_t index, const Point& query, double bound, double& nearest) {
    if (bound >= nearest) return;
    const Node& node = nodes_[index];
    if (node.upper == 0) return search_leaf(&leaves_[node.leaf], query, nearest);
    const double offset = query[node.axis] - node.split;
    search(offset < 0 ? index + 1 : node.upper, query, bound, nearest);
    const double outer_gap = gaps_[node.axis];
    gaps_[node.axis] = offset * offset;
    search(offset < 0 ? node.upper : index + 1, query, bound - outer_gap + offset * offset, nearest);
    gaps_[node.axis] = outer_gap;
  }

  std::size_t dimensions_;
  std::vector<Node> nodes_;
  std::vector<double> leaves_;
  std::vector<double> gaps_;  // along each axis, the squared distance from the query to the cell being searched
};

}  // namespace

double mean_neighbour_distance(const std::vector<std::vector<float>>& points) {
  KdTree tree(points);
  double total = 0;
  for (const std::vector<float>& point : points) {
    engine::poll();
    total += std::sqrt(tree.nearest_squared(point));
  }
  return total / static_cast<double>(points.size());
}

}  // namespace fascicle::training
