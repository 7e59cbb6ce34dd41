// Shapes are checked here, where the line is known. What needs the whole graph, such as a cycle, is the engine's.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "formats/network_json.hpp"
#include "formats/text.hpp"

namespace fascicle::formats {
namespace {

void append_numbers(const std::vector<Json>& items, std::vector<float>& values) {
  for (const Json& item : items) values.push_back(item.number());
}

class NetworkReader {
 public:
  explicit NetworkReader(const Tensors& tensors) : tensors_(tensors) {
    for (const Activation& activation : activations()) {
      std::vector<std::string>& keys = activation_keys_[activation.kind] = {"kind"};
      for (const auto& [name, value] : activation.parameters) keys.push_back(name);
      if (!activation.parameters.contains("limit")) keys.emplace_back("limit");
    }
  }

  Network read(Json root) {
    if (const Json version = root["fascicle"]; version.count() != json_version) {
      version.fail(fmt::format("this is version {} of the format, and this build reads version {}", version.count(),
                               json_version));
    }
    root.allow_keys({"fascicle", "neurons", "links", "inputs", "outputs", "scaling", "columns"});
    Network network;
    for (const Json& group : root["neurons"].items()) network.neurons.push_back(neurons(group));
    for (const Json& entry : root["links"].items()) network.links.push_back(links(entry));
    network.inputs = root["inputs"].texts();
    network.outputs = root["outputs"].texts();
    const std::size_t inputs = total_size(root["inputs"]);
    const std::size_t outputs = total_size(root["outputs"]);
    if (const auto scaling = root.find("scaling")) {
      scaling->allow_keys({"inputs", "outputs"});
      if (const auto list = scaling->find("inputs")) network.input_scaling = scales(*list, inputs);
      if (const auto list = scaling->find("outputs")) network.output_scaling = scales(*list, outputs);
    }
    if (const auto object = root.find("columns")) network.columns = columns(*object, inputs, outputs);
    return network;
  }

 private:
  [[nodiscard]] const Tensor& tensor(Json reference) const {
    const Json name = reference["tensor"];
    const auto found = tensors_.find(name.text());
    if (found == tensors_.end()) name.fail(fmt::format("this file has no tensor {}", quote(name.text())));
    return found->second;
  }

  [[nodiscard]] std::span<const float> float_rows(Json reference, std::size_t rows, std::size_t width) const {
    const Tensor& found = tensor(reference);
    if (found.shape != std::vector{rows, width} || !found.integers.empty() ||
        !std::ranges::all_of(found.floats, [](float value) { return std::isfinite(value); })) {
      reference.fail(
          fmt::format("the tensor {} must hold {} x {} finite floats", quote(reference["tensor"].text()), rows, width));
    }
    return found.floats;
  }

  [[nodiscard]] std::size_t size_of(Json name) const {
    const auto found = sizes_.find(name.text());
    if (found == sizes_.end()) {
      name.fail(fmt::format("there is no group {}; the groups are {}", quote(name.text()), quote_all(names_)));
    }
    return found->second;
  }

  [[nodiscard]] std::size_t total_size(Json names) const {
    std::size_t total = 0;
    for (const Json& name : names.items()) total += size_of(name);
    return total;
  }

  [[nodiscard]] Activation activation(Json value) const {
    const Json kind = value.is_object() ? value["kind"] : value;
    const auto keys = activation_keys_.find(kind.text());
    if (keys == activation_keys_.end()) {
      const auto names = std::views::keys(activation_keys_);
      const std::vector<std::string> kinds(names.begin(), names.end());
      kind.fail(fmt::format("unknown activation {}; the kinds are {}", quote(kind.text()), quote_all(kinds)));
    }
    Activation made(kind.text());
    if (!value.is_object()) return made;
    value.allow_keys(keys->second);
    for (const auto& [name, number] : value.members()) {
      if (name != "kind") made.parameters[name] = number.number();
    }
    return made;
  }

  // Each row of the tensor is an index into "forms", then the values of that form's parameters in the order of their
  // names.
  [[nodiscard]] std::vector<Activation> packed_activations(Json packed, std::size_t size) const {
    packed.allow_keys({"forms", "tensor"});
    std::vector<Activation> forms;
    std::size_t width = 1;
    for (const Json& form : packed["forms"].items()) {
      width = std::max(width, 1 + forms.emplace_back(activation(form)).parameters.size());
    }
    std::vector<Activation> list;
    for (auto rows = float_rows(packed, size, width); !rows.empty(); rows = rows.subspan(width)) {
      if (rows[0] < 0 || rows[0] >= float(forms.size())) packed.fail(fmt::format("there is no form {}", rows[0]));
      std::size_t column = 0;
      for (auto& [name, value] : list.emplace_back(forms[std::size_t(rows[0])]).parameters) value = rows[++column];
    }
    return list;
  }

  [[nodiscard]] std::vector<Activation> activation_list(Json value, std::size_t size) const {
    if (value.is_object() && value.find("tensor")) return packed_activations(value, size);
    if (!value.is_list()) return {activation(value)};
    std::vector<Activation> list;
    for (const Json& item : value.items(size, "an activation per neuron")) list.push_back(activation(item));
    return list;
  }

  Neurons neurons(Json object) {
    object.allow_keys({"name", "size", "activation", "gather", "bias"});
    Neurons group{.name = object["name"].text(), .size = object["size"].count()};
    if (!sizes_.emplace(group.name, group.size).second) {
      object.fail(fmt::format("two groups are named {}", quote(group.name)));
    }
    names_.push_back(group.name);
    if (const auto value = object.find("activation")) group.activation = activation_list(*value, group.size);
    if (const auto value = object.find("gather")) {
      const auto* const name = std::ranges::find(gather_names, value->text());
      if (name == gather_names.end()) {
        value->fail(fmt::format("unknown gather {}; use {}", quote(value->text()), fmt::join(gather_names, ", ")));
      }
      group.gather = Gather(name - gather_names.begin());
    }
    if (const auto bias = object.find("bias"); bias && bias->is_bool()) {
      group.bias = bias->boolean();
    } else if (bias) {
      append_numbers(bias->items(group.size, "a bias per neuron of " + quote(group.name)), group.biases);
    }
    return group;
  }

  [[nodiscard]] std::vector<std::array<std::uint32_t, 2>> pairs(Json list, std::size_t sources,
                                                                std::size_t targets) const {
    std::vector<std::array<std::uint32_t, 2>> found;
    const auto add = [&](Json where, std::size_t source, std::size_t target) {
      if (source >= sources || target >= targets) {
        where.fail(fmt::format("the pair [{}, {}] is outside {} and {}, each counted from 0", source, target,
                               counted(sources, "source"), counted(targets, "target")));
      }
      found.push_back({std::uint32_t(source), std::uint32_t(target)});
    };
    if (list.is_object()) {
      list.allow_keys({"tensor"});
      const Tensor& rows = tensor(list);
      if (rows.shape != std::vector<std::size_t>{rows.integers.size() / 2, 2})
        list.fail("pairs are rows of 2 integers");
      for (std::size_t i = 0; i < rows.integers.size(); i += 2) add(list, rows.integers[i], rows.integers[i + 1]);
    } else {
      for (const Json& pair : list.items()) {
        const std::vector<Json> ends = pair.items(2, "a source and a target");
        add(pair, ends[0].count(), ends[1].count());
      }
    }
    return found;
  }

  [[nodiscard]] Links links(Json object) const {
    object.allow_keys({"from", "to", "delay", "pairs", "weights"});
    Links entry{.from = object["from"].text(), .to = object["to"].text()};
    const std::size_t sources = size_of(object["from"]);
    const std::size_t targets = size_of(object["to"]);
    if (const auto delay = object.find("delay")) entry.delay = delay->count();
    if (const auto list = object.find("pairs")) entry.pairs = pairs(*list, sources, targets);
    if (const auto weights = object.find("weights"); weights && entry.pairs) {
      append_numbers(weights->items(entry.pairs->size(), "a weight per pair"), entry.weights);
    } else if (weights) {
      const std::string per_source = "a weight per neuron of " + quote(entry.from);
      for (const Json& row : weights->items(targets, "a row of weights per neuron of " + quote(entry.to))) {
        append_numbers(row.items(sources, per_source), entry.weights);
      }
    }
    return entry;
  }

  [[nodiscard]] std::vector<Scale> scales(Json list, std::size_t count) const {
    std::vector<Scale> found;
    if (list.is_object()) {
      list.allow_keys({"tensor"});
      for (auto rows = float_rows(list, count, 4); !rows.empty(); rows = rows.subspan(4)) {
        found.push_back({rows[0], rows[1], rows[2], rows[3] != 0});
      }
      return found;
    }
    for (const Json& object : list.items(count, "a scale per neuron")) {
      object.allow_keys({"centre", "factor", "shift", "log"});
      Scale& scale = found.emplace_back();
      if (const auto value = object.find("centre")) scale.centre = value->number();
      if (const auto value = object.find("factor")) scale.factor = value->number();
      if (const auto value = object.find("shift")) scale.shift = value->number();
      if (const auto value = object.find("log")) scale.log = value->boolean();
    }
    return found;
  }

  static Columns columns(Json object, std::size_t inputs, std::size_t outputs) {
    object.allow_keys({"inputs", "targets", "classes", "lags", "horizon"});
    Columns found;
    if (const auto value = object.find("inputs")) found.inputs = value->texts();
    if (const auto value = object.find("targets")) found.targets = value->texts();
    if (const auto value = object.find("classes")) found.classes = value->texts();
    if (const auto value = object.find("lags")) found.lags = value->count();
    if (const auto value = object.find("horizon")) found.horizon = value->count();
    const auto check = [&](bool fits, std::string_view key, std::size_t neurons) {
      if (!fits)
        object[key].fail(fmt::format("{} does not fit the network's {}", quote(key), counted(neurons, "neuron")));
    };
    const std::size_t lags = std::max<std::size_t>(found.lags, 1);
    const std::size_t classes = found.classes.size();
    check(inputs % lags == 0, "lags", inputs);
    check(found.inputs.empty() || found.inputs.size() == inputs / lags, "inputs", inputs);
    check(found.targets.empty() || found.targets.size() == (classes > 0 ? 1 : outputs), "targets", outputs);
    check(classes == 0 || classes == std::max<std::size_t>(outputs, 2), "classes", outputs);
    return found;
  }

  const Tensors& tensors_;
  std::map<std::string, std::vector<std::string>> activation_keys_;
  std::map<std::string, std::size_t> sizes_;
  std::vector<std::string> names_;
};

}  // namespace

Network network_from_json(Json root, const Tensors& tensors) { return NetworkReader(tensors).read(root); }

}  // namespace fascicle::formats
