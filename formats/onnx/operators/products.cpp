// Matrix products.
#include "engine/runtime/fail.hpp"
#include "formats/onnx/operators/operators.hpp"

namespace fascicle::formats::onnx {
namespace {

/// The links from one layer, of which `columns` of the weights read neurons. They are dense if all its neurons are
/// read.
Entry entry_from(const Layer& source, std::span<const Element> inputs, List<Int> columns, const Tensor& weights) {
  const auto index_of = [&](Int column) { return inputs[column].index; };
  std::ranges::stable_sort(columns, {}, index_of);
  std::size_t distinct = 0;
  for (std::size_t k = 0; k < columns.size(); ++k)
    distinct += k == 0 || index_of(columns[k]) != index_of(columns[k - 1]);

  const Int targets = weights.dims[0];
  Entry entry{.from = inputs[columns[0]].layer, .weights = List<float>(targets * distinct), .origin = weights.origin};
  if (distinct < source.size()) entry.pairs.resize(entry.weights.size());
  for (Int target = 0, link = -1; target < targets; ++target) {
    const double* const row = weights.values->data() + target * std::ssize(inputs);
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const Element& input = inputs[columns[k]];
      if (k == 0 || input.index != index_of(columns[k - 1])) ++link;
      entry.weights[link] += float(row[columns[k]] * input.scale);
      if (!entry.pairs.empty()) entry.pairs[link] = {input.index, std::uint32_t(target)};
    }
  }
  return entry;
}

/// The order of the inputs, and their scales and offsets, all go into the weights and biases.
int add_dense(Builder& builder, std::span<const Element> inputs, const Tensor& weights) {
  Layer layer(weights.dims[0]);
  layer.weighted = true;
  std::map<int, List<Int>> columns;
  for (Int column = 0; column < std::ssize(inputs); ++column) {
    const Element& input = inputs[column];
    if (!input.is_constant()) columns[input.layer].push_back(column);
    for (Int target = 0; input.offset != 0 && target < weights.dims[0]; ++target) {
      layer.biases[target] += (*weights.values)[target * std::ssize(inputs) + column] * input.offset;
    }
  }
  Allowance::spend(double(weights.size() * sizeof(double)));
  for (auto& [from, read] : columns)
    layer.entries.push_back(entry_from(builder[from], inputs, std::move(read), weights));
  return builder.add(std::move(layer));
}

Tensor swapped_last_axes(const Tensor& x) { return moved_axis(x, -1, -2); }

/// Both have at least two axes.
Tensor matrix_product(Builder& builder, const Tensor& a, const Tensor& b) {
  if (a.dims.back() != b.dims[b.rank() - 2]) {
    engine::fail("the shapes {} and {} cannot be multiplied", text_of(a.dims), text_of(b.dims));
  }
  const auto is_weights = [](const Tensor& x) { return x.is_constant() && x.extent(0, x.rank() - 2) == 1; };
  const auto matrix = [](const Tensor& x) { return reshaped(x, {x.dims.end() - 2, x.dims.end()}); };
  Dims dims = common_dims({a.dims.begin(), a.dims.end() - 2}, {b.dims.begin(), b.dims.end() - 2});
  dims.insert(dims.end(), {a.dims[a.rank() - 2], b.dims.back()});
  if (is_weights(b) && !a.is_constant()) return reshaped(dense(builder, a, swapped_last_axes(matrix(b))), dims);
  if (is_weights(a) && !b.is_constant()) {
    return reshaped(swapped_last_axes(dense(builder, swapped_last_axes(b), matrix(a))), dims);
  }
  // No weights are shared among rows, as in attention, so each term is a neuron.
  const Tensor terms = multiply(builder, stacked({a}, -2), stacked({swapped_last_axes(b)}, -3));
  return reshaped(reduced(builder, terms, {-1}, Reduction::sum), dims);
}

Tensors matmul(const Call& call) {
  const Tensor& a = call[0];
  const Tensor& b = call[1];
  if (a.rank() == 0 || b.rank() == 0) engine::fail("it cannot multiply a scalar");
  const Tensor product =
      matrix_product(call.builder, a.rank() == 1 ? stacked({a}, 0) : a, b.rank() == 1 ? stacked({b}, 1) : b);
  Dims dims = product.dims;
  if (a.rank() == 1) dims.erase(dims.end() - 2);
  if (b.rank() == 1) dims.pop_back();
  return {reshaped(product, dims)};
}

Tensors gemm(const Call& call) {
  const Node& node = call.node;
  Builder& builder = call.builder;
  const auto operand = [&](std::size_t input, const char* transposes) {
    const Tensor& x = call[input];
    if (x.rank() == 0) engine::fail("it cannot multiply a scalar");
    // Caffe2's exporter left out the Flatten before a dense layer.
    const Tensor matrix = x.rank() == 1 ? stacked({x}, 0) : reshaped(x, {x.dims[0], x.extent(1, x.rank())});
    return node.integer(transposes, 0) != 0 ? swapped_last_axes(matrix) : matrix;
  };
  const Tensor product = matrix_product(builder, operand(0, "transA"), operand(1, "transB"));
  const Tensor scaled = affine(builder, product, node.number("alpha", 1), 0);
  return {call.has(2) ? add(builder, scaled, affine(builder, call[2], node.number("beta", 1), 0)) : scaled};
}

}  // namespace

Tensor dense(Builder& builder, const Tensor& x, const Tensor& weights) {
  if (x.rank() == 0 || weights.rank() != 2 || x.dims.back() != weights.dims[1]) {
    engine::fail("an input of {} does not fit weights of {}", text_of(x.dims), text_of(weights.dims));
  }
  const Items items = builder.items(x, x.dims.back());
  Dims dims = x.dims;
  dims.back() = weights.dims[0];
  if (items.count() == 1) return items.results(dims, add_dense(builder, items.elements, weights));

  // The same weights for several vectors of a row are a convolution of 1 x 1, on any grid that has so many places.
  Extent grid{1, std::size_t(items.count())};
  if (const int layer = builder.whole_layer(items.elements); layer != nowhere) {
    if (std::cmp_equal(builder[layer].channels(), items.width)) grid = builder[layer].grid.value_or(grid);
  }
  return items.results(dims, add_convolution(builder, items.elements, grid, {}, weights));
}

Operators product_operators() { return {{"MatMul", matmul}, {"Gemm", gemm}}; }

}  // namespace fascicle::formats::onnx
