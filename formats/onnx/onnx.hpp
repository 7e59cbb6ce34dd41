// ONNX as a model's format. docs/onnx.md describes both directions, and how this folder is laid out.
#pragma once

#include "fascicle/files.hpp"
#include "formats/io/input_file.hpp"
#include "formats/io/output_file.hpp"

namespace fascicle::formats {

[[nodiscard]] Model read_onnx(InputFile& file);
/// The network must have all its weights.
void write_onnx(OutputFile& file, const Network& network);

}  // namespace fascicle::formats
