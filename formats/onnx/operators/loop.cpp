// Loops over time, as delayed links or unrolled, and the operators that hold graphs.
#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/operators/operators.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;

// The work of one unrolled step apart from its lists, in the allowance's bytes.
constexpr double work_of_a_step = 1 << 16;

Tensors unrolled(Tensors states, const Tensors& sequences, bool backwards, const Step& step) {
  const Int steps = sequences[0].dims[0];
  std::vector<Tensors> outputs;
  for (Int k = 0; k < steps; ++k) {
    Allowance::spend(work_of_a_step);
    Tensors inputs;
    for (const Tensor& sequence : sequences) inputs.push_back(part_at(sequence, backwards ? steps - 1 - k : k));
    const Tensors results = step(states, inputs);
    std::copy_n(results.begin(), states.size(), states.begin());
    outputs.resize(results.size() - states.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(results[states.size() + i]);
  }
  for (Tensors& output : outputs) {
    if (backwards) std::ranges::reverse(output);
    states.push_back(stacked(std::move(output), 0));
  }
  return states;
}

/// What a tensor of the first time step is so many steps later.
Tensor later(const Tensor& x, Int steps) {
  if (x.is_constant()) return x;
  List<Element> elements = *x.elements;
  for (Element& element : elements) element.row += element.row == nowhere ? 0 : int(steps);
  return {x.dims, std::move(elements), x.integer};
}

/// The sequence's first step, once it is certain that the others are the same at their own times.
Tensor first_step(const Rows& rows, const Tensor& sequence) {
  if (sequence.dims[0] != rows.steps) throw MixesRows(not_along_time);
  const Int width = sequence.size() / rows.steps;
  for (Int i = 0; i < sequence.size(); ++i) {
    Element element = sequence.at(i);
    if (element.row != nowhere && element.row % rows.steps != i / width) throw MixesRows(not_along_time);
    if (element.row != nowhere) element.row -= int(i / width);
    if (element != sequence.at(i % width)) throw MixesRows("it treats time steps differently");
  }
  return part_at(sequence, 0);
}

/// A delayed link reads 0 at first, so the layer that it reads holds the state less its initial value.
Tensor previous_state(Builder& builder, const Tensor& initial) {
  const Rows& rows = builder.rows();
  if (!initial.is_constant()) throw MixesRows("its initial state depends on the inputs");
  if (initial.size() % rows.samples != 0) throw MixesRows(not_along_time);
  const Int width = initial.size() / rows.samples;
  const int layer = builder.add(Layer(width, Layer::Kind::delayed));
  List<Element> elements(initial.size());
  for (Int i = 0; i < initial.size(); ++i) {
    elements[i] = {layer, std::uint32_t(i % width), int(i / width * rows.steps), 1, initial.at(i).offset};
  }
  return {initial.dims, std::move(elements)};
}

void remember(Builder& builder, const Tensor& previous, const Tensor& initial, const Tensor& next) {
  if (next.dims != previous.dims) fail("a state of {} becomes one of {}", text_of(previous.dims), text_of(next.dims));
  const int delayed = previous.at(0).layer;
  const Items items = builder.items(subtract(builder, next, initial), Int(builder[delayed].size()));
  for (Int sample = 0; const Items::Place& place : items.places) {
    const bool own = place.row == nowhere || place.row == sample * builder.rows().steps;
    if (place.item != 0 || !own) throw MixesRows("its samples do not each have a state of their own");
    ++sample;
  }
  int source = builder.whole_layer(items.elements);
  if (source == nowhere || builder[source].kind == Layer::Kind::delayed ||
      !std::ranges::all_of(items.elements, &Element::is_unscaled)) {
    source = builder.gathered(items.elements);
  }
  builder[delayed].source = source;
}

Tensors delayed(Builder& builder, const Tensors& initial, const Tensors& sequences, const Step& step) {
  const Int steps = builder.rows().steps;
  Tensors inputs;
  for (const Tensor& sequence : sequences) inputs.push_back(first_step(builder.rows(), sequence));
  Tensors previous;
  for (const Tensor& state : initial) previous.push_back(previous_state(builder, state));
  Tensors results = step(previous, inputs);
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (k < initial.size()) {
      remember(builder, previous[k], initial[k], results[k]);
      results[k] = later(results[k], steps - 1);
    } else {
      Allowance::spend(double(steps) * sizeof(Tensor));
      List<Element> all;
      for (Int i = 0; i < steps * results[k].size(); ++i) {
        Element& element = all.emplace_back(results[k].at(i % results[k].size()));
        if (element.row != nowhere) element.row += int(i / results[k].size());
      }
      Dims dims = results[k].dims;
      dims.insert(dims.begin(), steps);
      results[k] = Tensor(dims, std::move(all));
    }
  }
  return results;
}

Tensors scan(const Call& call) {
  const Node& node = call.node;
  if (call.frame.opset < 9) fail("its form before operator set 9 is not supported");
  const Tensors given = call.all();
  const Int count = node.integer("num_scan_inputs", 0);
  if (count < 1 || count > std::ssize(given)) fail("it cannot scan {} of {}", count, counted(given.size(), "input"));
  const std::size_t states = given.size() - count;
  if (node.graph("body").outputs.size() < states) fail("its body gives fewer states than it takes");
  for (const char* name : {"scan_input_directions", "scan_output_directions"}) {
    if (std::ranges::any_of(node[name].numbers, std::identity())) fail("its {} are not supported", name);
  }
  Node body_alone = node;
  body_alone.inputs.clear();
  for (const std::string& name : body_alone.reads()) {
    const Tensor* const outer = call.frame.find(name);
    if (outer != nullptr && !outer->is_constant() && call.builder.rows().in_time) {
      throw MixesRows("each of its steps reads a whole sequence");
    }
  }

  const auto axis_of = [&](const char* name, std::size_t k) {
    return k < node[name].numbers.size() ? to_integer(node[name].numbers[k]) : 0;
  };
  Tensors sequences;
  for (Int k = 0; k < count; ++k) sequences.push_back(moved_axis(given[states + k], axis_of("scan_input_axes", k), 0));
  Tensors results = looped(call.builder, {given.begin(), given.end() - count}, sequences, false,
                           [&](Tensors inputs, const Tensors& parts) {
                             inputs.insert(inputs.end(), parts.begin(), parts.end());
                             return evaluate_body(call, "body", inputs);
                           });
  for (std::size_t k = states; k < results.size(); ++k) {
    results[k] = moved_axis(results[k], 0, axis_of("scan_output_axes", k - states));
  }
  return results;
}

Tensors branch(const Call& call) {
  return evaluate_body(call, reshaped(call.constant(0), {}).at(0).offset != 0 ? "then_branch" : "else_branch", {});
}

}  // namespace

Tensors looped(Builder& builder, Tensors states, const Tensors& sequences, bool backwards, const Step& step) {
  for (const Tensor& sequence : sequences) {
    if (sequence.size() == 0 || sequence.dims[0] != sequences[0].dims[0]) fail("its sequences are empty or unequal");
  }
  if (!builder.rows().in_time) return unrolled(std::move(states), sequences, backwards, step);
  if (backwards) throw MixesRows("it runs backwards in time");
  // A loop in the body would run within one time step, and not across them.
  if (std::exchange(builder.in_loop, true)) throw MixesRows("it is a loop within a loop");
  Tensors results = delayed(builder, states, sequences, step);
  builder.in_loop = false;
  return results;
}

Operators loop_operators() { return {{"Scan", scan}, {"If", branch}}; }

}  // namespace fascicle::formats::onnx
