// Sums, means and extremes over axes.
#include <numeric>

#include "engine/runtime/fail.hpp"
#include "formats/onnx/operators/operators.hpp"

namespace fascicle::formats::onnx {
namespace {

Tensor reduced_constant(const Tensor& runs, Int width, Dims dims, Reduction reduction) {
  List<double> results;
  for (auto run = runs.values->begin(); run != runs.values->end(); run += width) {
    switch (reduction) {
      case Reduction::sum: results.push_back(std::reduce(run, run + width)); break;
      case Reduction::mean: results.push_back(std::reduce(run, run + width) / double(width)); break;
      case Reduction::max: results.push_back(*std::max_element(run, run + width)); break;
      case Reduction::min: results.push_back(*std::min_element(run, run + width)); break;
      case Reduction::product: results.push_back(std::reduce(run, run + width, 1.0, std::multiplies())); break;
    }
  }
  Allowance::spend(double(runs.size() * sizeof(double)));
  return {std::move(dims), std::move(results), runs.integer};
}

/// A pooling over the whole grid, if each item is one channel of a layer that has a grid.
std::optional<Map> global_pooling(Builder& builder, const Items& items, Pool pool) {
  const int layer = items.elements[0].layer;
  if (layer == nowhere || !builder[layer].grid || std::cmp_not_equal(builder[layer].channels(), items.count())) {
    return std::nullopt;
  }
  const Tensor image = transposed(Tensor({items.count(), items.width}, items.elements), {1, 0});
  if (builder.whole_layer(*image.elements) == nowhere) return std::nullopt;
  const Extent grid = *builder[layer].grid;
  return add_pooling(builder, *image.elements, grid, {.size = grid}, pool);
}

Tensor without_axes(const Tensor& x, const Dims& axes) {
  Dims dims;
  for (Int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::none_of(axes, [&](Int given) { return x.axis(given) == axis; })) dims.push_back(x.dims[axis]);
  }
  return reshaped(x, dims);
}

Tensors reduce_operator(const Call& call) {
  Builder& builder = call.builder;
  Dims axes = call.integers(1, "axes");
  if (axes.empty() && call.node.integer("noop_with_empty_axes", 0) == 0) axes = axes_from(0, call[0]);
  const std::string kind = call.node.op.substr(std::string_view("Reduce").size());
  static const std::map<std::string, Reduction> not_sums{
      {"Mean", Reduction::mean}, {"Max", Reduction::max}, {"Min", Reduction::min}, {"Prod", Reduction::product}};

  Tensor x = call[0];
  Tensor shift(0.0);  // keeps the exponentials finite
  if (kind == "L1") x = activated(builder, x, "abs");
  if (kind == "L2" || kind == "SumSquare")
    x = x.is_constant() ? multiply(builder, x, x) : activated(builder, x, "square");
  if (kind == "LogSumExp") {
    shift = reduced(builder, x, axes, Reduction::max);
    x = activated(builder, subtract(builder, x, shift), "exp");
  }
  x = reduced(builder, x, axes, not_sums.contains(kind) ? not_sums.at(kind) : Reduction::sum);
  if (kind == "L2") x = computed(builder, {x}, "sqrt(#0)", [](double sum, double) { return std::sqrt(sum); });
  if (kind.starts_with("Log")) x = computed(builder, {x, shift}, "log(#0) + #1");
  return {call.node.integer("keepdims", 1) != 0 ? x : without_axes(x, axes)};
}

/// The least or the greatest of the places that hold the extreme.
Tensors place_of_extreme(const Call& call) {
  Builder& builder = call.builder;
  const Tensor& x = call[0];
  const Int axis = x.axis(call.node.integer("axis", 0));
  const bool last = call.node.integer("select_last_index", 0) != 0;
  List<double> places(x.dims[axis]);
  std::iota(places.begin(), places.end(), 0.0);
  Dims dims(x.rank() - axis, 1);
  dims[0] = x.dims[axis];
  // Both sides of the comparison must be rounded alike, so they read the same neurons.
  const Tensor values = computed(builder, {x}, "#0");
  const Tensor extreme = reduced(builder, values, {axis}, call.node.op == "ArgMax" ? Reduction::max : Reduction::min);
  const Tensor candidates = computed(builder, {values, extreme, Tensor(dims, std::move(places))},
                                     fmt::format("#2 if #0 == #1 else {}", last ? 0 : x.dims[axis]));
  Tensor place = reduced(builder, candidates, {axis}, last ? Reduction::max : Reduction::min);
  place.integer = true;
  return {call.node.integer("keepdims", 1) != 0 ? place : without_axes(place, {axis})};
}

template <Reduction reduction>
Tensors global_pool(const Call& call) {
  return {reduced(call.builder, call[0], axes_from(2, call[0]), reduction)};
}

}  // namespace

Dims axes_from(Int first, const Tensor& x) {
  Dims axes;
  for (Int axis = first; axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

Tensor reduced(Builder& builder, const Tensor& x, const Dims& axes, Reduction reduction) {
  std::vector<bool> goes(x.rank());
  for (const Int axis : axes) goes[x.axis(axis)] = true;
  Dims order;
  Dims dims = x.dims;
  Int width = 1;
  for (const bool last : {false, true}) {
    for (Int axis = 0; axis < x.rank(); ++axis) {
      if (goes[axis] != last) continue;
      order.push_back(axis);
      if (last) width *= std::exchange(dims[axis], 1);
    }
  }
  if (width == 0) engine::fail("it reduces an empty axis");
  if (width == 1) return x;
  if (x.is_constant()) return reduced_constant(transposed(x, order), width, dims, reduction);

  Items items = builder.items(transposed(x, order), width);
  if (reduction == Reduction::mean || reduction == Reduction::max) {
    if (const auto map = global_pooling(builder, items, reduction == Reduction::max ? Pool::max : Pool::mean)) {
      return items.results(dims, [&](Int item, Int) { return map->channels[item]; });
    }
  }
  for (Element& term : items.elements) {
    term.scale /= reduction == Reduction::mean ? float(width) : 1;
    term.offset /= reduction == Reduction::mean ? double(width) : 1;
  }
  const Gather gather = reduction == Reduction::max       ? Gather::max
                        : reduction == Reduction::min     ? Gather::min
                        : reduction == Reduction::product ? Gather::product
                                                          : Gather::sum;
  return items.results(dims, builder.gathered(items.elements, width, gather));
}

Operators reduction_operators() {
  Operators all{{"ArgMax", place_of_extreme},
                {"ArgMin", place_of_extreme},
                {"GlobalAveragePool", global_pool<Reduction::mean>},
                {"GlobalMaxPool", global_pool<Reduction::max>}};
  for (const char* name : {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
                           "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"}) {
    all[name] = reduce_operator;
  }
  return all;
}

}  // namespace fascicle::formats::onnx
