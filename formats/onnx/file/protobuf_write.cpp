// From a Document to the bytes of an ONNX file. Its tensors are written as float32 or int64.
#include <onnx_schema.pb.h>

#include <algorithm>
#include <limits>

#include "engine/runtime/fail.hpp"
#include "formats/onnx/file/graph.hpp"

namespace fascicle::formats::onnx {
namespace {

constexpr int ir_version = 7;  // the one that came with operator set 13
constexpr const char* ml_domain = "ai.onnx.ml";
constexpr int ml_opset = 2;

bool is_ml(const Node& node) { return node.op.starts_with(ml_domain); }

void write_port(const Port& port, onnx_schema::ValueInfoProto& proto) {
  proto.set_name(port.name);
  auto& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(port.type == Port::Type::text ? onnx_schema::TensorProto::STRING
                                                   : onnx_schema::TensorProto::FLOAT);
  for (const Int size : port.dims.value_or(Dims())) {
    auto& axis = *type.mutable_shape()->add_dim();
    size == Port::open ? axis.set_dim_param("rows") : axis.set_dim_value(size);
  }
}

template <typename Stored>
std::string raw_bytes(const List<double>& values) {
  const std::vector<Stored> stored(values.begin(), values.end());
  return {reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(Stored)};
}

void write_graph(const Graph& graph, const std::string& name, onnx_schema::GraphProto& proto) {
  proto.set_name(name);
  for (const Port& port : graph.inputs) write_port(port, *proto.add_input());
  for (const Port& port : graph.outputs) write_port(port, *proto.add_output());
  for (const auto& [key, tensor] : graph.constants) {
    auto& constant = *proto.add_initializer();
    constant.set_name(key);
    constant.mutable_dims()->Assign(tensor.dims.begin(), tensor.dims.end());
    constant.set_data_type(tensor.integer ? constant.INT64 : constant.FLOAT);
    constant.set_raw_data(tensor.integer ? raw_bytes<Int>(*tensor.values) : raw_bytes<float>(*tensor.values));
  }
  for (const Node& node : graph.nodes) {
    auto& written = *proto.add_node();
    written.set_op_type(node.op.substr(node.op.rfind('.') + 1));
    if (is_ml(node)) written.set_domain(ml_domain);
    written.set_name(node.name);
    for (const std::string& input : node.inputs) written.add_input(input);
    for (const std::string& output : node.outputs) written.add_output(output);
    for (const auto& [key, attribute] : node.attributes) {
      auto& field = *written.add_attribute();
      field.set_name(key);
      if (attribute.kind == Attribute::Kind::graph) {
        field.set_type(field.GRAPH);
        write_graph(*attribute.graph, key, *field.mutable_g());
      } else if (attribute.kind == Attribute::Kind::integer) {
        field.set_type(field.INT);
        field.set_i(Int(attribute.numbers[0]));
      } else if (attribute.kind == Attribute::Kind::texts) {
        field.set_type(field.STRINGS);
        for (const std::string& text : attribute.texts) field.add_strings(text);
      } else {
        field.set_type(field.INTS);
        for (const double value : attribute.numbers) field.add_ints(Int(value));
      }
    }
  }
}

}  // namespace

std::string serialise(const Document& document) {
  onnx_schema::ModelProto model;
  model.set_ir_version(ir_version);
  model.set_producer_name("fascicle");
  model.add_opset_import()->set_version(document.opset);
  if (std::ranges::any_of(document.graph.nodes, is_ml)) {
    auto& set = *model.add_opset_import();
    set.set_domain(ml_domain);
    set.set_version(ml_opset);
  }
  write_graph(document.graph, "network", *model.mutable_graph());
  for (const auto& [key, value] : document.metadata) {
    auto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  if (model.ByteSizeLong() > std::numeric_limits<int>::max()) {
    engine::fail("the network needs {} bytes, and an ONNX file holds at most 2 GiB", model.ByteSizeLong());
  }
  return model.SerializeAsString();
}

}  // namespace fascicle::formats::onnx
