// ONNX does not say which axes of an input are its batch and its time. These are the choices, which import.cpp tries.
#pragma once

#include <string>
#include <vector>

#include "formats/onnx/file/graph.hpp"
#include "formats/onnx/import/builder.hpp"

namespace fascicle::formats::onnx {

struct RowAxes {
  Int batch = nowhere;
  Int time = nowhere;
  Rows rows{};
  bool open_length = false;  ///< the file does not fix the time axis, so `rows.steps` is our choice

  /// The shape that an input is evaluated with.
  [[nodiscard]] Dims dims_of(const Port& input) const;
  /// What the user should know if this choice holds; often nothing.
  [[nodiscard]] std::string remark(const Port& input, bool recurrent) const;
};

/// The choices that fit the inputs' shapes, the most usual first. Throws if there is none.
[[nodiscard]] std::vector<RowAxes> row_axes_for(const std::vector<Port>& inputs, bool recurrent);

}  // namespace fascicle::formats::onnx
