// Chooses a graph's inputs and output, and finds the batch and time axes under which it is a network.
#include <limits>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/file/metadata.hpp"
#include "formats/onnx/import/evaluate.hpp"
#include "formats/onnx/import/row_axes.hpp"
#include "formats/onnx/onnx.hpp"

namespace fascicle::formats::onnx {
namespace {

using engine::fail;
using Producers = std::map<std::string, const Node*>;

bool is_recurrent(const Node* node) {
  return node->op == "RNN" || node->op == "GRU" || node->op == "LSTM" || node->op == "Scan";
}

Producers producers_in(const Graph& graph) {
  Producers producers;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) producers[name] = &node;
  }
  return producers;
}

/// Exporters write SiLU as x * sigmoid(x), and the engine has it as one activation.
void restore_swish(Graph& graph) {
  const Producers producers = producers_in(graph);
  for (Node& node : graph.nodes) {
    for (std::size_t k = 0; k < 2 && node.op == "Mul" && node.inputs.size() == 2; ++k) {
      const std::vector<std::string> other{node.inputs[1 - k]};
      const auto gate = producers.find(node.inputs[k]);
      if (gate == producers.end() || gate->second->op != "Sigmoid" || gate->second->inputs != other) continue;
      node.op = "Swish";
      node.inputs = other;
    }
  }
}

/// Our readers encode a table themselves, as the metadata says, so the network starts after the nodes that do it.
void cut_off_encoding(Document& document) {
  Graph& graph = document.graph;
  const std::size_t count = encoded_count(document.metadata);
  const auto gives_inputs = [](const Node& node) { return std::ranges::count(node.outputs, encoded_name) > 0; };
  if (count == 0 || std::erase_if(graph.nodes, gives_inputs) == 0) return;
  std::erase_if(graph.inputs, [&](const Port& input) { return !graph.constants.contains(input.name); });
  graph.inputs.insert(graph.inputs.begin(), {encoded_name, Dims{Port::open, Int(count)}});
}

/// The names that the recurrent nodes' first states are cut from, or rearranged from.
std::set<std::string> initial_states(const Graph& graph, const std::vector<const Node*>& nodes) {
  static const std::set<std::string_view> rearranging{"Cast",  "Gather",  "Identity",  "Reshape",  "Slice",
                                                      "Split", "Squeeze", "Transpose", "Unsqueeze"};
  const Producers producers = producers_in(graph);
  std::set<std::string> names;
  for (const Node* node : nodes) {
    if (!is_recurrent(node) || node->op == "Scan") continue;
    for (std::size_t k = 5; k < std::min<std::size_t>(node->inputs.size(), 7); ++k) {
      for (std::string name = node->inputs[k]; names.insert(name).second && producers.contains(name);) {
        const Node& producer = *producers.at(name);
        if (rearranging.contains(producer.op) && !producer.inputs.empty()) name = producer.inputs[0];
      }
    }
  }
  return names;
}

/// The labels of a classifier from scikit-learn, in the order of its scores.
std::vector<std::string> class_labels(const Graph& graph) {
  const auto names_of = [](const List<double>& numbers) {
    std::vector<std::string> names;
    for (const double number : numbers) names.push_back(fmt::format("{}", number));
    return names;
  };
  for (const Node& node : graph.nodes) {
    if (node.has("classlabels_strings")) return node["classlabels_strings"].texts;
    if (node.has("classlabels_ints")) return names_of(node["classlabels_ints"].numbers);
    if (node.op != "ai.onnx.ml.ArrayFeatureExtractor" || node.inputs.empty()) continue;
    if (graph.texts.contains(node.inputs[0])) return graph.texts.at(node.inputs[0]);
    if (graph.constants.contains(node.inputs[0])) return names_of(*graph.constants.at(node.inputs[0]).values);
  }
  return {};
}

bool has_batch_first(const Tensor& output) {
  for (Int i = 0, last = 0; i < output.size(); ++i) {
    const int row = output.at(i).row;
    if (row != nowhere && row < std::exchange(last, row)) return false;
  }
  return true;
}

class Importer {
 public:
  explicit Importer(const Document& document) : document_(document), graph_(document.graph) {
    choose_output();
    const std::vector<const Node*> nodes = nodes_for(graph_, {output_});
    for (const Node* node : nodes) std::ignore = operator_of(*node);
    recurrent_ = std::ranges::any_of(nodes, is_recurrent);
    choose_inputs(initial_states(graph_, nodes));
  }

  Model model() && {
    Model model{.network = first_that_fits()};
    read_columns(document_.metadata, model.network);
    // A model of a DataFrame has an input for each column, under that column's name.
    std::vector<std::string>& names = model.network.columns.inputs;
    if (names.empty() && inputs_.size() > 1 && inputs_.size() == model.network.input_count()) {
      for (const Port& input : inputs_) names.push_back(as_utf8(input.name));
    }
    if (output_ != graph_.outputs[0].name) set_classes(class_labels(graph_), model.network);
    model.remarks = std::move(remarks_);
    return model;
  }

 private:
  /// A classifier's first output may be its label. Its scores hold that too, and they can be trained.
  void choose_output() {
    if (graph_.outputs.empty()) fail("its graph has no output");
    const auto scores = std::ranges::find_if(graph_.outputs, [](const Port& output) {
      return output.type != Port::Type::integer && output.type != Port::Type::text;
    });
    output_ = scores == graph_.outputs.end() ? graph_.outputs[0].name : scores->name;
    if (output_ == graph_.outputs[0].name) return;
    remarks_.push_back(fmt::format("the first output, {}, is a label, so the network gives {}",
                                   quote(graph_.outputs[0].name), quote(output_)));
  }

  void choose_inputs(const std::set<std::string>& states) {
    for (const Port& input : graph_.inputs) {
      if (graph_.constants.contains(input.name) || graph_.texts.contains(input.name)) continue;
      const bool is_state = !inputs_.empty() && input.dims && states.contains(input.name);
      (is_state ? states_ : inputs_).push_back(input);
      if (is_state) remarks_.push_back(fmt::format("the input {} is a state, which starts at 0", quote(input.name)));
    }
    if (inputs_.empty()) fail("its graph has no input");
  }

  [[nodiscard]] Network build(const RowAxes& axes) const {
    Builder builder(axes.rows);
    Frame frame{builder, document_.opset};
    for (const Port& input : inputs_) {
      frame.values[input.name] =
          builder.input(axes.dims_of(input), axes.batch, axes.time, input.type == Port::Type::integer);
    }
    for (const Port& state : states_) {
      Dims dims = *state.dims;
      std::ranges::replace(dims, Port::open, axes.rows.samples);
      frame.values[state.name] = broadcast(Tensor(0.0), dims);
    }
    const Tensor output = evaluate(graph_, std::move(frame), {output_})[0];
    if (!recurrent_ && !has_batch_first(output)) throw MixesRows("the batch is not the first axis of its output");
    return std::move(builder).finish(output);
  }

  Network first_that_fits() {
    std::string problem;
    std::string mixing;
    for (RowAxes axes : row_axes_for(inputs_, recurrent_)) {
      try {
        Network network = build(axes);
        if (axes.open_length) {
          ++axes.rows.steps;
          if (build(axes) != network) throw MixesRows("it depends on the length of the sequence");
        }
        if (const std::string remark = axes.remark(inputs_[0], recurrent_); !remark.empty()) remarks_.push_back(remark);
        return network;
      } catch (const TooLarge&) {
        throw;
      } catch (const MixesRows& error) {
        if (mixing.empty() || mixing.ends_with(not_along_time)) mixing = error.what();
      } catch (const Error& error) {
        if (problem.empty()) problem = error.what();
      }
    }
    if (!problem.empty()) throw Error(problem);
    fail("{}; such a model needs a fixed size for the whole of what it mixes, so export it with one", mixing);
  }

  const Document& document_;
  const Graph& graph_;
  std::string output_;
  std::vector<Port> inputs_;
  std::vector<Port> states_;
  bool recurrent_ = false;
  std::vector<std::string> remarks_;
};

}  // namespace
}  // namespace fascicle::formats::onnx

fascicle::Model fascicle::formats::read_onnx(InputFile& file) {
  // One byte more than protobuf takes is enough to refuse a longer file.
  std::vector<char> bytes = file.read<char>(std::size_t{std::numeric_limits<int>::max()} + 1);
  const onnx::Allowance allowance;
  onnx::Allowance::grant(bytes.size());
  try {
    onnx::Document document =
        onnx::parse({bytes.data(), bytes.size()}, std::filesystem::path(file.name()).parent_path());
    bytes = std::vector<char>();
    onnx::check_version(document.metadata);
    onnx::cut_off_encoding(document);
    onnx::restore_swish(document.graph);
    return onnx::Importer(document).model();
  } catch (const Error& error) {
    file.fail(error.what());
  }
}
