// What a build without ONNX has in place of the rest of this folder.
#include "fascicle/error.hpp"
#include "formats/onnx/onnx.hpp"

namespace fascicle::formats {
namespace {

constexpr const char* no_onnx =
    "this build has no ONNX; install libonnx-dev, libprotobuf-dev and protobuf-compiler, and build with FASCICLE_ONNX";

}  // namespace

Model read_onnx(InputFile& file) { file.fail(no_onnx); }

void write_onnx(OutputFile& /*file*/, const Network& /*network*/) { throw Error(no_onnx); }

}  // namespace fascicle::formats
