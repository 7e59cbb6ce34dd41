#pragma once

#include "fascicle/network.hpp"
#include "formats/onnx/export/writer.hpp"

namespace fascicle::formats::onnx {

/// Gives the graph inputs for a table's raw cells, and returns the network's inputs that they make. The columns must
/// have encodings.
[[nodiscard]] Wire encoded_inputs(Writer& writer, Graph& graph, const Columns& columns);

}  // namespace fascicle::formats::onnx
