// Writes a network level by level. With delays, those nodes are the body of a Scan over the rows.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "engine/compile/dependency_graph.hpp"
#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/onnx/export/encoding.hpp"
#include "formats/onnx/export/group_values.hpp"
#include "formats/onnx/file/metadata.hpp"
#include "formats/onnx/onnx.hpp"

namespace fascicle::formats::onnx {
namespace {

/// With its link faults in its weights. The faults that are left are of the kinds stuck and remove.
Network with_faults_made(const Network& network) {
  if (network.faults.empty()) return network;
  const Batch batch(network, {.device = "cpu", .threads = 1});
  return batch.network().with_parameters(batch.parameters());
}

template <typename Field>
std::vector<float> fields_of(const std::vector<Scale>& scaling, Field Scale::* field) {
  std::vector<float> values;
  for (const Scale& scale : scaling) values.push_back(float(scale.*field));
  return values;
}

Wire scaled_inputs(Writer& writer, Wire x, const std::vector<Scale>& scaling) {
  if (scaling.empty()) return x;
  const auto each = [&](float Scale::* field) { return writer.vector(fields_of(scaling, field)); };
  const auto where = [&](bool Scale::* flag, const Wire& changed) {
    if (std::ranges::all_of(scaling, flag)) return changed;
    return apply("Where", {writer.mask(fields_of(scaling, flag)), changed, x});
  };
  if (std::ranges::any_of(scaling, &Scale::log)) {
    x = where(&Scale::log, apply("Sign", {x}) * apply("Log", {1 + apply("Abs", {x})}));
  }
  x = x - each(&Scale::centre);
  x = x * each(&Scale::factor);
  x = x + each(&Scale::shift);
  return std::ranges::any_of(scaling, &Scale::clamps) ? where(&Scale::clamps, apply("Clip", {x, -1, 1})) : x;
}

Wire unscaled_outputs(Writer& writer, Wire y, const std::vector<Scale>& scaling) {
  if (scaling.empty()) return y;
  y = y - writer.vector(fields_of(scaling, &Scale::shift));
  y = y / writer.vector(fields_of(scaling, &Scale::factor));
  return y + writer.vector(fields_of(scaling, &Scale::centre));
}

class Exporter {
 public:
  explicit Exporter(const Network& network) : network_(network), resolved_(network), writer_(document_.graph) {
    for (const Neurons& group : network.neurons) {
      if (group.settles == 0) continue;
      engine::fail("{} settles in a random order, as a Hopfield net does, which ONNX cannot hold", quote(group.name));
    }
    for (const Fault& fault : network.faults) {
      if (fault.source != 0 || fault.instance.value_or(0) != 0) continue;
      const auto [group, neuron] = resolved_.numbered(fault.neuron);
      stuck_[group][neuron] = fault.kind == Fault::Kind::stuck ? fault.value.value_or(0) : 0;
    }
    for (const engine::ResolvedNetwork::Group& group : resolved_.groups)
      remembered_ += group.remembered ? group.size : 0;
  }

  Document document() && {
    Graph& graph = document_.graph;
    const bool encodes = !network_.columns.encodings.empty();
    if (!encodes) graph.inputs = {{"input", Dims{Port::open, Int(network_.input_count())}}};
    const Wire given = encodes ? encoded_inputs(writer_, graph, network_.columns) : Wire(writer_, "input");
    graph.outputs = {{"output", Dims{Port::open, Int(network_.output_count())}}};
    const Wire inputs = scaled_inputs(writer_, given, network_.input_scaling);
    GroupValues values(writer_, network_, resolved_, inputs);
    const Wire outputs = remembered_ > 0 ? scanned(inputs) : one_step(values, inputs);
    writer_.name_as(unscaled_outputs(writer_, outputs, network_.output_scaling), "output");
    document_.metadata = metadata_of(network_);
    return std::move(document_);
  }

 private:
  /// The state is that of a Batch: [longest delay, remembered neurons], the latest step first.
  Wire scanned(const Wire& inputs) {
    Graph& graph = document_.graph;
    const Dims state_dims{1, resolved_.max_delay * remembered_};
    graph.inputs.push_back({"state", state_dims});
    graph.constants["state"] = broadcast(Tensor(0.0), state_dims);
    graph.outputs.push_back({"next_state", state_dims});

    const auto body = std::make_shared<Graph>();
    body->inputs = {{"step_state", state_dims}, {"step_input", Dims{Int(network_.input_count())}}};
    body->outputs = {{"step_next_state", state_dims}, {"step_output", Dims{Int(network_.output_count())}}};
    writer_.write_into(*body);
    const Wire state(writer_, "step_state");
    const Wire row = writer_.reshape({writer_, "step_input"}, {1, -1});
    GroupValues values(writer_, network_, resolved_, row);
    for (const auto& [group, delay] : delayed_reads()) {
      Int first = (delay - 1) * remembered_;
      for (int earlier = 0; earlier < group; ++earlier) {
        first += resolved_.groups[earlier].remembered ? resolved_.groups[earlier].size : 0;
      }
      values.set(group, delay, writer_.columns(state, first, resolved_.groups[group].size));
    }
    writer_.name_as(writer_.reshape(one_step(values, row), {-1}), "step_output");
    Wires next;
    for (int group = 0; group < std::ssize(resolved_.groups); ++group) {
      if (resolved_.groups[group].remembered) next.push_back(values.flat(group));
    }
    if (resolved_.max_delay > 1) next.push_back(writer_.columns(state, 0, state_dims[1] - remembered_));
    writer_.name_as(writer_.concat(next), "step_next_state");

    writer_.write_into(graph);
    const Wire outputs =
        writer_.node("Scan", {{writer_, "state"}, inputs}, {{"body", Attribute(body)}, {"num_scan_inputs", 1}});
    graph.nodes.back().outputs = {"next_state", outputs.name};
    return outputs;
  }

  [[nodiscard]] std::set<std::pair<int, int>> delayed_reads() const {
    std::set<std::pair<int, int>> reads;
    for (const engine::ResolvedNetwork::Entry& entry : resolved_.entries) reads.emplace(entry.from, entry.delay);
    for (const engine::ResolvedNetwork::Group& group : resolved_.groups) {
      for (const engine::Formula::Read& read : group.reads()) reads.emplace(read.group, read.delay);
    }
    std::erase_if(reads, [](const std::pair<int, int>& read) { return read.second == 0; });
    return reads;
  }

  Wire one_step(GroupValues& values, const Wire& inputs) {
    for (Int first = 0; const int group : resolved_.inputs) {
      Dims all(resolved_.groups[group].size);
      std::iota(all.begin(), all.end(), 0);
      const Wire own = resolved_.inputs.size() == 1 ? inputs : writer_.columns(inputs, first, std::ssize(all));
      add_part(values, group, all, own);
      first += std::ssize(all);
    }
    const engine::DependencyGraph dependencies(network_, resolved_);
    for (const std::vector<int>& level : dependencies.levels()) {
      std::map<int, Dims> by_group;
      for (const int neuron : level) {
        const int group = dependencies.group_of(neuron);
        by_group[group].push_back(neuron - resolved_.groups[group].first);
      }
      for (const auto& [group, neurons] : by_group) compute(values, group, neurons);
    }
    Wires outputs;
    for (const int group : resolved_.outputs) outputs.push_back(values.flat(group));
    return writer_.concat(outputs);
  }

  void compute(GroupValues& values, int number, const Dims& neurons) {
    const engine::ResolvedNetwork::Group& group = resolved_.groups[number];
    auto [potential, is_image] = potential_of(values, number, neurons);
    if (is_image && !group.softmax && !group.formula && !stuck_.contains(number)) {
      return values.set_image(number, activation_of(group.functions[0], potential));
    }
    if (is_image) potential = values.flattened(number, potential);
    if (group.softmax) return add_part(values, number, neurons, apply("Softmax", {potential}));
    if (group.formula) return add_part(values, number, neurons, formula_of(values, number, potential));

    const auto function_of = [&](Int column) { return group.functions[neurons[column] % std::ssize(group.functions)]; };
    std::map<std::vector<int>, Dims> alike;  // the columns of the potential, by their activation
    for (Int column = 0; column < std::ssize(neurons); ++column) {
      alike[engine::expr::words_of(function_of(column))].push_back(column);
    }
    for (const auto& [words, columns] : alike) {
      Dims part;
      for (const Int column : columns) part.push_back(neurons[column]);
      const Wire own = alike.size() == 1 ? potential : writer_.columns(potential, integer_tensor(columns));
      add_part(values, number, part, activation_of(function_of(columns[0]), own));
    }
  }

  void add_part(GroupValues& values, int group, const Dims& neurons, Wire part) {
    if (const auto stuck = stuck_.find(group); stuck != stuck_.end()) {
      std::vector<float> flags;
      std::vector<float> held;
      for (const Int neuron : neurons) {
        flags.push_back(stuck->second.contains(neuron) ? 1 : 0);
        held.push_back(flags.back() != 0 ? stuck->second.at(neuron) : 0);
      }
      part = apply("Where", {writer_.mask(flags), writer_.vector(held), part});
    }
    values.add_part(group, neurons, part);
  }

  const Network& network_;
  engine::ResolvedNetwork resolved_;
  Document document_{.opset = Writer::opset};
  Writer writer_;
  std::map<int, std::map<Int, float>> stuck_;  // the values, by group and neuron
  Int remembered_ = 0;
};

}  // namespace
}  // namespace fascicle::formats::onnx

void fascicle::formats::write_onnx(OutputFile& file, const Network& network) {
  file.write(onnx::serialise(onnx::Exporter(onnx::with_faults_made(network)).document()));
}
