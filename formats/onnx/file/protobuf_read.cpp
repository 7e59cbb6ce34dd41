// From the bytes of an ONNX file to a Document.
#include <onnx_schema.pb.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/file/external_data.hpp"
#include "formats/onnx/file/graph.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;
using onnx_schema::TensorProto;

static_assert(std::endian::native == std::endian::little, "raw data is little-endian");

double from_float16(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 ? -size : size;
}

double from_bfloat16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

/// Counts small parts of a graph, such as nodes and names, which are in no `List`.
void take_parts(std::size_t count) { Allowance::take(count * sizeof(Attribute)); }

Port port_of(const onnx_schema::ValueInfoProto& info) {
  Port port{.name = info.name(), .type = Port::Type::other};
  if (!info.type().has_tensor_type()) return port;
  const auto& type = info.type().tensor_type();
  port.type = type_of(type.elem_type());
  if (!type.has_shape()) return port;
  Dims& dims = port.dims.emplace();
  // Some exporters write an open size as 0 or -1.
  for (const auto& size : type.shape().dim()) dims.push_back(size.dim_value() > 0 ? size.dim_value() : Port::open);
  return port;
}

class ProtoReader {
 public:
  explicit ProtoReader(const std::filesystem::path& folder) : external_(folder) {}

  Graph graph(const onnx_schema::GraphProto& proto) {
    if (proto.sparse_initializer_size() > 0) fail("it has sparse initializers, which are not supported");
    Graph graph;
    take_parts(proto.input_size() + proto.output_size() + proto.initializer_size() + proto.node_size());
    for (const auto& input : proto.input()) graph.inputs.push_back(port_of(input));
    for (const auto& output : proto.output()) graph.outputs.push_back(port_of(output));
    for (const TensorProto& constant : proto.initializer()) {
      if (constant.data_type() == TensorProto::STRING) {
        take_parts(constant.string_data_size());
        graph.texts[constant.name()].assign(constant.string_data().begin(), constant.string_data().end());
      } else {
        graph.constants[constant.name()] = tensor(constant);
      }
    }
    graph.nodes.reserve(proto.node_size());
    for (const auto& node : proto.node()) graph.nodes.push_back(this->node(node));
    return graph;
  }

 private:
  Node node(const onnx_schema::NodeProto& proto) {
    take_parts(proto.input_size() + proto.output_size() + proto.attribute_size());
    const bool standard = proto.domain().empty() || proto.domain() == "ai.onnx";
    Node node{.op = standard ? proto.op_type() : proto.domain() + "." + proto.op_type(),
              .inputs = {proto.input().begin(), proto.input().end()},
              .outputs = {proto.output().begin(), proto.output().end()},
              .name = proto.name()};
    for (const auto& given : proto.attribute()) {
      Attribute& attribute = node.attributes[given.name()] = {};
      take_parts(given.strings_size());
      attribute.numbers.assign(given.floats().begin(), given.floats().end());
      attribute.numbers.insert(attribute.numbers.end(), given.ints().begin(), given.ints().end());
      attribute.texts.assign(given.strings().begin(), given.strings().end());
      // A writer that was built as proto3 leaves out a value of 0, so the type counts too.
      if (given.has_f() || given.type() == given.FLOAT) attribute.numbers = {given.f()};
      if (given.has_i() || given.type() == given.INT) attribute.numbers = {double(given.i())};
      if (given.has_s()) attribute.texts = {given.s()};
      if (given.has_t() && given.t().data_type() != TensorProto::STRING) attribute.tensor = tensor(given.t());
      if (given.has_g()) attribute.graph = std::make_shared<Graph>(graph(given.g()));
    }
    return node;
  }

  Tensor tensor(const TensorProto& proto) {
    try {
      const Dims dims(proto.dims().begin(), proto.dims().end());
      Tensor tensor(dims, values(proto, count_of(dims)), type_of(proto.data_type()) == Port::Type::integer);
      tensor.origin = ++tensors_;
      return tensor;
    } catch (const Error& error) {
      fail("tensor {}: {}", quote(proto.name()), error.what());
    }
  }

  List<double> values(const TensorProto& proto, std::size_t count) {
    switch (proto.data_type()) {
      case TensorProto::FLOAT: return decoded<float>(proto, count, proto.float_data());
      case TensorProto::DOUBLE: return decoded<double>(proto, count, proto.double_data());
      case TensorProto::FLOAT16: return decoded<std::uint16_t>(proto, count, proto.int32_data(), from_float16);
      case TensorProto::BFLOAT16: return decoded<std::uint16_t>(proto, count, proto.int32_data(), from_bfloat16);
      case TensorProto::BOOL:
      case TensorProto::UINT8: return decoded<std::uint8_t>(proto, count, proto.int32_data());
      case TensorProto::INT8: return decoded<std::int8_t>(proto, count, proto.int32_data());
      case TensorProto::UINT16: return decoded<std::uint16_t>(proto, count, proto.int32_data());
      case TensorProto::INT16: return decoded<std::int16_t>(proto, count, proto.int32_data());
      case TensorProto::INT32: return decoded<std::int32_t>(proto, count, proto.int32_data());
      case TensorProto::INT64: return decoded<std::int64_t>(proto, count, proto.int64_data());
      case TensorProto::UINT32: return decoded<std::uint32_t>(proto, count, proto.uint64_data());
      case TensorProto::UINT64: return decoded<std::uint64_t>(proto, count, proto.uint64_data());
      default: fail("its element type, number {}, is not supported", proto.data_type());
    }
  }

  /// A tensor's values are bytes in the file or beside it, or else a list in the field for its type.
  template <typename Stored, typename Field>
  List<double> decoded(
      const TensorProto& proto, std::size_t count, const Field& listed,
      double (*widen)(Stored) = [](Stored value) { return double(value); }) {
    List<char> external;
    std::string_view bytes = proto.raw_data();
    if (proto.data_location() == TensorProto::EXTERNAL) {
      std::map<std::string, std::string> place;
      for (const auto& entry : proto.external_data()) place[entry.key()] = entry.value();
      external = external_.read(std::move(place), count * sizeof(Stored));
      bytes = {external.data(), external.size()};
    }
    const std::size_t stored = bytes.empty() ? listed.size() : bytes.size() / sizeof(Stored);
    if (stored != count) fail("its shape declares {}, but it has {}", counted(count, "value"), stored);
    List<double> values(count);
    for (std::size_t i = 0; i < count; ++i) {
      Stored value = bytes.empty() ? Stored(listed[int(i)]) : 0;
      if (!bytes.empty()) std::memcpy(&value, &bytes[i * sizeof(Stored)], sizeof(Stored));
      values[i] = widen(value);
    }
    return values;
  }

  ExternalData external_;
  int tensors_ = 0;
};

}  // namespace

Port::Type type_of(Int code) {
  switch (code) {
    case TensorProto::FLOAT:
    case TensorProto::DOUBLE:
    case TensorProto::FLOAT16:
    case TensorProto::BFLOAT16: return Port::Type::real;
    case TensorProto::STRING: return Port::Type::text;
    default: return code > 0 && code <= TensorProto::UINT64 ? Port::Type::integer : Port::Type::other;
  }
}

bool is_boolean(Int code) { return code == TensorProto::BOOL; }

Document parse(std::string_view bytes, const std::filesystem::path& folder) {
  // Two bytes can stand for a message of hundreds, so the parser's memory counts against the allowance too.
  google::protobuf::ArenaOptions options;
  options.block_alloc = [](std::size_t size) -> void* { return Metered<char>().allocate(size); };
  options.block_dealloc = [](void* block, std::size_t size) {
    Metered<char>().deallocate(static_cast<char*>(block), size);
  };
  google::protobuf::Arena arena(options);
  auto& model = *google::protobuf::Arena::CreateMessage<onnx_schema::ModelProto>(&arena);
  if (bytes.size() > std::numeric_limits<int>::max() || !model.ParseFromArray(bytes.data(), int(bytes.size())) ||
      !model.has_graph()) {
    fail("is not an ONNX model, or is cut short or damaged");
  }
  // The operator sets follow the graph, so a file that is cut between the two still parses.
  if (model.opset_import_size() == 0 && model.ir_version() >= 3) fail("names no operator set; it may be cut short");

  Document document{.graph = ProtoReader(folder).graph(model.graph()), .opset = 1};
  for (const auto& set : model.opset_import()) {
    if (set.domain().empty() || set.domain() == "ai.onnx") document.opset = std::max(document.opset, set.version());
  }
  for (const auto& entry : model.metadata_props()) document.metadata[entry.key()] = entry.value();
  return document;
}

}  // namespace fascicle::formats::onnx
