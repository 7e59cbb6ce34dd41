#include "formats/onnx/import/row_axes.hpp"

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"

namespace fascicle::formats::onnx {
namespace {

constexpr Int steps_of_an_open_sequence = 7;

/// Nothing unless the inputs agree on the sizes of these axes, and fix the sizes of all their others.
std::optional<RowAxes> fitted(const std::vector<Port>& inputs, Int batch, Int time, bool recurrent) {
  Int samples = batch == nowhere ? 1 : Port::open;
  Int steps = time == nowhere ? 1 : Port::open;
  for (const Port& input : inputs) {
    const Dims& dims = *input.dims;
    if (std::max(batch, time) >= std::ssize(dims)) return std::nullopt;
    for (Int axis = 0; axis < std::ssize(dims); ++axis) {
      if (axis != batch && axis != time) {
        if (dims[axis] == Port::open) return std::nullopt;
        continue;
      }
      Int& size = axis == batch ? samples : steps;
      if (size == Port::open) size = dims[axis];
      if (dims[axis] != size && dims[axis] != Port::open) return std::nullopt;
    }
  }
  RowAxes axes{batch, time, {samples, steps, time != nowhere}, steps == Port::open};
  if (axes.open_length) axes.rows.steps = steps_of_an_open_sequence;
  // With one sample and one step, an open time axis would pass for the batch.
  if (samples == Port::open) axes.rows.samples = recurrent && steps == 1 ? 2 : 1;
  return axes;
}

}  // namespace

Dims RowAxes::dims_of(const Port& input) const {
  Dims dims = *input.dims;
  if (batch != nowhere) dims[batch] = rows.samples;
  if (time != nowhere) dims[time] = rows.steps;
  return dims;
}

std::string RowAxes::remark(const Port& input, bool recurrent) const {
  if (recurrent && !rows.in_time) {
    return "the model cannot take one time step at a time, so it is unrolled, and a row holds a whole sequence";
  }
  if (recurrent || batch != nowhere || input.dims->size() < 2) return "";
  return fmt::format("the first axis of {} is not a batch of separate samples, so a row holds the whole of {}",
                     quote(input.name), text_of(*input.dims));
}

std::vector<RowAxes> row_axes_for(const std::vector<Port>& inputs, bool recurrent) {
  for (const Port& input : inputs) {
    if (input.type != Port::Type::real && input.type != Port::Type::integer) {
      engine::fail("its input {} is not a tensor of numbers", quote(input.name));
    }
    if (!input.dims) engine::fail("its input {} has no shape", quote(input.name));
    Dims least = *input.dims;
    std::ranges::replace(least, Port::open, 1);
    std::ignore = count_of(least);
  }
  const Dims& dims = *inputs.front().dims;
  std::vector<RowAxes> choices;
  const auto consider = [&](Int batch, Int time) {
    if (const auto axes = fitted(inputs, batch, time, recurrent)) choices.push_back(*axes);
  };
  if (recurrent) {
    consider(0, 1);
    if (dims.size() == 2) consider(nowhere, 0);
    consider(1, 0);
    for (Int time = 2; time < std::ssize(dims); ++time) consider(0, time);
    if (dims.size() != 2) consider(nowhere, 0);
  }
  if (dims.size() > 1 || dims == Dims{Port::open}) consider(0, nowhere);
  if (recurrent && dims.size() > 2) consider(1, nowhere);
  consider(nowhere, nowhere);
  if (!choices.empty()) return choices;

  const auto open_sizes = [](const Port& input) { return std::ranges::count(*input.dims, Port::open); };
  const Port& input = *std::ranges::max_element(inputs, {}, open_sizes);
  std::string shape = text_of(*input.dims);
  replace_all(shape, "-1", "?");
  engine::fail("its input {} has the shape {}, but only the batch{} may be open; export it with the other sizes fixed",
               quote(input.name), shape, recurrent ? " and the time" : ", the first axis,");
}

}  // namespace fascicle::formats::onnx
