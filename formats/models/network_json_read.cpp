// Shapes are checked here, where the line is known. What needs the whole graph, such as a cycle, is the engine's.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <span>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"
#include "formats/models/ann.hpp"
#include "formats/models/fault_json.hpp"
#include "formats/models/network_json.hpp"
#include "formats/models/network_json_fields.hpp"

namespace fascicle::formats {
namespace {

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
    if (const Json version = root["fascicle"]; version.count() == 0 || version.count() > newest_version) {
      version.fail(fmt::format("this is version {} of the format, and this build reads versions 1 to {}",
                               version.count(), newest_version));
    }
    root.allow_keys({"fascicle", "neurons", "links", "inputs", "outputs", "scaling", "columns", "faults", "trainer",
                     "unsupervised"});
    Network network;
    const std::vector<Json> groups = root["neurons"].items();
    for (const Json& group : groups) groups_.push_back(neurons(group));
    std::set<std::string> windowed;
    for (const Json& entry : root["links"].items()) {
      if (network.links.emplace_back(links(entry)).window) windowed.insert(network.links.back().to);
    }
    for (std::size_t g = 0; g < groups.size(); ++g)
      take_biases(groups[g], groups_[g], windowed.contains(groups_[g].name));
    network.inputs = root["inputs"].texts();
    network.outputs = root["outputs"].texts();
    const std::size_t inputs = total_size(root["inputs"]);
    const std::size_t outputs = total_size(root["outputs"]);
    if (const auto scaling = root.find("scaling")) {
      scaling->allow_keys({"inputs", "outputs"});
      if (const auto list = scaling->find("inputs")) network.input_scaling = scales(*list, inputs);
      if (const auto list = scaling->find("outputs")) network.output_scaling = scales(*list, outputs);
    }
    if (const auto object = root.find("columns")) network.columns = columns_in(*object, inputs, outputs);
    take(root, "trainer", network.trainer, &Json::text);
    take(root, "unsupervised", network.unsupervised, &Json::boolean);
    network.neurons = std::move(groups_);
    if (const auto list = root.find("faults")) add_faults(*list, network);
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

  [[nodiscard]] const Neurons& group_named(Json name) const {
    const auto found = numbers_.find(name.text());
    if (found == numbers_.end()) {
      name.fail(fmt::format("there is no group {}; the groups are {}", quote(name.text()), quote_all(names_)));
    }
    return groups_[found->second];
  }

  [[nodiscard]] std::size_t total_size(Json names) const {
    std::size_t total = 0;
    for (const Json& name : names.items()) total += group_named(name).size;
    return total;
  }

  [[nodiscard]] Activation activation(Json value) const {
    const Json kind = value.is_object() ? value["kind"] : value;
    const auto keys = activation_keys_.find(kind.text());
    if (keys == activation_keys_.end()) {
      kind.fail(fmt::format("unknown activation {}; the kinds are {:?}", quote(kind.text()),
                            fmt::join(std::views::keys(activation_keys_), ", ")));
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
    object.allow_keys(
        {"name", "size", "activation", "formula", "gather", "combine", "bias", "frozen", "grid", "settles"});
    Neurons group{.name = object["name"].text(), .size = object["size"].count()};
    if (!numbers_.emplace(group.name, numbers_.size()).second) {
      object.fail(fmt::format("two groups are named {}", quote(group.name)));
    }
    names_.push_back(group.name);
    if (const auto value = object.find("activation")) group.activation = activation_list(*value, group.size);
    take(object, "formula", group.formula, &Json::text);
    take_name(object, "gather", group.gather, gather_names);
    take_name(object, "combine", group.combine, combine_names);
    if (const auto bias = object.find("bias"); bias && bias->is_bool()) group.bias = bias->boolean();
    take(object, "frozen", group.frozen, &Json::boolean);
    take(object, "settles", group.settles, &Json::count);
    take(object, "grid", group.grid, extent_in);
    const auto [rows, columns] = group.grid;
    if (rows == 0 || columns == 0 || group.size % rows != 0 || group.size / rows % columns != 0) {
      object["grid"].fail(fmt::format("the {} of {} do not fill a grid of {}x{} with whole channels",
                                      counted(group.size, "neuron"), quote(group.name), rows, columns));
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
    object.allow_keys({"from", "to", "delay", "pairs", "window", "pool", "shares", "transposed", "frozen", "weights"});
    const Neurons& from = group_named(object["from"]);
    const Neurons& to = group_named(object["to"]);
    Links entry{.from = from.name, .to = to.name};
    take(object, "delay", entry.delay, &Json::count);
    take(object, "pairs", entry.pairs, [&](Json list) { return pairs(list, from.size, to.size); });
    take(object, "window", entry.window, window_in);
    take_name(object, "pool", entry.pool, pool_names);
    take(object, "shares", entry.shares, &Json::count);
    take(object, "transposed", entry.transposed, &Json::boolean);
    take(object, "frozen", entry.frozen, &Json::boolean);
    take(object, "weights", entry.weights, [&](Json list) { return weights_in(list, entry, from, to); });
    return entry;
  }

  [[nodiscard]] std::vector<Scale> scales(Json list, std::size_t count) const {
    std::vector<Scale> found;
    if (list.is_object()) {
      list.allow_keys({"tensor"});
      const std::size_t width = tensor(list).floats.size() == 5 * count ? 5 : 4;
      for (auto rows = float_rows(list, count, width); !rows.empty(); rows = rows.subspan(width)) {
        found.push_back({rows[0], rows[1], rows[2], rows[3] != 0, width == 5 && rows[4] != 0});
      }
      return found;
    }
    for (const Json& object : list.items(count, "a scale per neuron")) {
      object.allow_keys({"centre", "factor", "shift", "log", "clamps"});
      Scale& scale = found.emplace_back();
      take(object, "centre", scale.centre, &Json::number);
      take(object, "factor", scale.factor, &Json::number);
      take(object, "shift", scale.shift, &Json::number);
      take(object, "log", scale.log, &Json::boolean);
      take(object, "clamps", scale.clamps, &Json::boolean);
    }
    return found;
  }

  void add_faults(Json list, Network& network) const {
    if (list.is_object()) {
      list.allow_keys({"tensor"});
      network.faults = faults_from_tensor(tensor(list), list);
      return;
    }
    std::ignore = plan(network);  // so that no fault is blamed for what is wrong without it
    const std::vector<Json> items = list.items();
    const std::size_t neurons = ann::first_numbers(network).back() - 1;
    for (const Json& item : items) network.faults.push_back(fault_from_json(item, neurons));
    if (const auto wrong = ann::first_wrong_fault(network, items.size())) items[wrong->index].fail(wrong->reason);
  }

  const Tensors& tensors_;
  std::map<std::string, std::vector<std::string>> activation_keys_;
  std::vector<Neurons> groups_;
  std::map<std::string, std::size_t> numbers_;
  std::vector<std::string> names_;
};

}  // namespace

Network network_from_json(Json root, const Tensors& tensors) { return NetworkReader(tensors).read(root); }

}  // namespace fascicle::formats
