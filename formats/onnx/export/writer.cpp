#include "formats/onnx/export/writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/io/text.hpp"

namespace fascicle::formats::onnx {

Wire Writer::node(const std::string& op, const Wires& inputs, Attributes attributes) {
  const std::string name = fmt::format("/{}_{}", lower_case(op), ++nodes_);
  Node node{.op = op, .outputs = {name}, .attributes = std::move(attributes), .name = name};
  for (const Wire& input : inputs)
    node.inputs.push_back(input.number ? constant(Tensor(*input.number)).name : input.name);
  current_->nodes.push_back(std::move(node));
  return {*this, name};
}

void Writer::name_as(const Wire& value, const std::string& name) {
  node("Identity", {value});
  current_->nodes.back().outputs = {name};
}

Wire Writer::constant(const Tensor& tensor) {
  const List<double>& values = *tensor.values;
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  const std::tuple key(tensor.dims, tensor.integer, std::hash<std::string_view>()(bytes));
  for (auto [known, end] = constants_.equal_range(key); known != end; ++known) {
    if (*top_.constants.at(known->second).values == values) return {*this, known->second};
  }
  const std::string name = fmt::format("/constant_{}", constants_.size() + 1);
  constants_.emplace(key, name);
  top_.constants.emplace(name, tensor);
  return {*this, name};
}

Wire Writer::vector(std::span<const float> values, Dims dims) {
  if (std::ranges::count(values, values[0]) == std::ssize(values)) return values[0];
  if (dims.empty()) dims = {std::ssize(values)};
  return constant({std::move(dims), List<double>(values.begin(), values.end())});
}

Wire Writer::mask(std::span<const float> values, Dims dims) {
  return node("Greater", {vector(values, std::move(dims)), 0});
}

Wire Writer::columns(const Wire& x, Int first, Int count) {
  return node("Slice", {x, integers({first}), integers({first + count}), integers({1})});
}

Wire Writer::concat(const Wires& parts, Int axis) {
  return parts.size() == 1 ? parts[0] : node("Concat", parts, {{"axis", axis}});
}

Wire Writer::reduce(const std::string& op, const Wire& x, Int axis, bool keeps_axis) {
  // In this operator set only ReduceSum takes its axes as an input.
  if (op == "ReduceSum") return node(op, {x, integers({axis})}, {{"keepdims", Int(keeps_axis)}});
  return node(op, {x}, {{"axes", Dims{axis}}, {"keepdims", Int(keeps_axis)}});
}

Wire apply(const std::string& op, const Wires& inputs) {
  return std::ranges::find_if(inputs, [](const Wire& input) { return !input.number; })->writer->node(op, inputs);
}

Wire operator+(const Wire& a, const Wire& b) {
  if (a.number && b.number) return *a.number + *b.number;
  return a.number == 0.0F ? b : b.number == 0.0F ? a : apply("Add", {a, b});
}

Wire operator-(const Wire& a, const Wire& b) {
  if (a.number && b.number) return *a.number - *b.number;
  return b.number == 0.0F ? a : apply("Sub", {a, b});
}

Wire operator*(const Wire& a, const Wire& b) {
  if (a.number && b.number) return *a.number * *b.number;
  return a.number == 1.0F ? b : b.number == 1.0F ? a : apply("Mul", {a, b});
}

Wire operator/(const Wire& a, const Wire& b) {
  if (a.number && b.number) return *a.number / *b.number;
  return b.number == 1.0F ? a : apply("Div", {a, b});
}

Wire if_less(const Wire& a, const Wire& b, const Wire& yes, const Wire& no) {
  if (a.number && b.number) return *a.number < *b.number ? yes : no;
  return apply("Where", {apply("Less", {a, b}), yes, no});
}

}  // namespace fascicle::formats::onnx
