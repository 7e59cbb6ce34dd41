// The text is laid out for people: a line for each group, each `links` entry and each row of weights.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "engine/network/resolved_network.hpp"
#include "fascicle/error.hpp"
#include "formats/models/fault_json.hpp"
#include "formats/models/network_json.hpp"
#include "formats/prepare/figure.hpp"

namespace fascicle::formats {
namespace {

template <typename Items, typename Print>
std::string list(const Items& items, Print print, const std::string& indent = "") {
  std::string text;
  for (const auto& item : items) {
    if (!text.empty()) text += indent.empty() ? ", " : ",";
    if (!indent.empty()) text += "\n  " + indent;
    text += print(item);
  }
  return fmt::format("[{}{}]", text, indent.empty() || text.empty() ? "" : "\n" + indent);
}

class Object {
 public:
  Object& add(std::string_view key, std::string_view value) {
    members_.push_back(fmt::format("\"{}\": {}", key, value));
    return *this;
  }
  Object& flag(std::string_view key, bool set) { return set ? add(key, "true") : *this; }
  [[nodiscard]] std::string in_line() const { return fmt::format("{{{}}}", fmt::join(members_, ", ")); }
  [[nodiscard]] std::string in_lines(std::string_view indent) const {
    return fmt::format("{{\n  {0}{1}\n{0}}}", indent, fmt::join(members_, fmt::format(",\n  {}", indent)));
  }

 private:
  std::vector<std::string> members_;
};

std::string number(float value) {
  if (!std::isfinite(value)) throw Error(fmt::format("JSON cannot hold the number {}", value));
  return value == 0 && std::signbit(value) ? "-0.0" : fmt::to_string(value);
}

std::string activation(const Activation& activation) {
  if (activation.parameters.empty()) return to_json(activation.kind);
  Object object;
  object.add("kind", to_json(activation.kind));
  for (const auto& [name, value] : activation.parameters) object.add(name, number(value));
  return object.in_line();
}

std::string extent(Extent sides) {
  return sides[0] == sides[1] ? fmt::to_string(sides[0]) : fmt::format("[{}, {}]", sides[0], sides[1]);
}

std::string window(const Window& window) {
  Object object;
  object.add("size", extent(window.size));
  if (window.stride != Window{}.stride) object.add("stride", extent(window.stride));
  if (window.padding != Window{}.padding) object.add("padding", extent(window.padding));
  return object.in_line();
}

std::string scale(const Scale& scale) {
  Object object;
  object.add("centre", number(scale.centre)).add("factor", number(scale.factor)).add("shift", number(scale.shift));
  return object.flag("log", scale.log).flag("clamps", scale.clamps).in_line();
}

std::string encoding(const Encoding& encoding) {
  Object object;
  if (encoding.categories.empty()) {
    object.add("median", number(encoding.median));
  } else {
    object.add("categories", list(encoding.categories, to_json));
  }
  return object.flag("marks_missing", encoding.marks_missing).in_line();
}

std::string columns(const Columns& columns) {
  Object object;
  if (!columns.inputs.empty()) object.add("inputs", list(columns.inputs, to_json));
  if (!columns.encodings.empty()) object.add("encodings", list(columns.encodings, encoding, "    "));
  if (!columns.targets.empty()) object.add("targets", list(columns.targets, to_json));
  if (!columns.classes.empty()) object.add("classes", list(columns.classes, to_json));
  if (columns.lags > 0) object.add("lags", fmt::to_string(columns.lags));
  if (columns.horizon > 0) object.add("horizon", fmt::to_string(columns.horizon));
  if (columns.patch != Extent{}) object.add("patch", extent(columns.patch));
  if (columns.figure > 0) object.add("canvas", extent(columns.canvas)).add("figure", fmt::to_string(columns.figure));
  return object.in_lines("  ");
}

class NetworkWriter {
 public:
  NetworkWriter(const Network& network, Tensors* tensors) : network_(network), resolved_(network), tensors_(tensors) {}

  std::string write() {
    Object root;
    root.add("fascicle", fmt::to_string(version_for(network_)));
    root.add("neurons", list(network_.neurons, [&](const Neurons& group) { return neurons(group); }, "  "));
    root.add("links", list(network_.links, [&](const Links& entry) { return links(entry); }, "  "));
    root.add("inputs", list(network_.inputs, to_json)).add("outputs", list(network_.outputs, to_json));
    if (!network_.input_scaling.empty() || !network_.output_scaling.empty()) {
      Object scaling;
      if (!network_.input_scaling.empty()) scaling.add("inputs", scales(network_.input_scaling));
      if (!network_.output_scaling.empty()) scaling.add("outputs", scales(network_.output_scaling));
      root.add("scaling", scaling.in_lines("  "));
    }
    if (network_.columns != Columns{}) root.add("columns", columns(network_.columns));
    if (!network_.faults.empty()) root.add("faults", faults(network_.faults));
    if (!network_.trainer.empty()) root.add("trainer", to_json(network_.trainer));
    return root.flag("unsupervised", network_.unsupervised).in_lines("") + "\n";
  }

 private:
  [[nodiscard]] bool stays_inline(std::size_t length) const {
    return tensors_ == nullptr || length <= longest_inline_list;
  }

  Object refer_to(std::string_view what, Tensor tensor) {
    const std::string name = fmt::format("network.{}.{}", tensors_->size(), what);
    tensors_->emplace(name, std::move(tensor));
    return Object().add("tensor", to_json(name));
  }

  std::string activation_list(std::vector<Activation> all) {
    for (Activation& one : all) {
      if (one.parameters.contains("limit") && std::isinf(one["limit"])) one.parameters.erase("limit");
    }
    if (all.size() == 1) return activation(all[0]);
    if (stays_inline(all.size())) return list(all, activation);
    std::size_t width = 1;
    for (const Activation& one : all) width = std::max(width, 1 + one.parameters.size());
    std::vector<Activation> forms;
    Tensor rows{.shape = {all.size(), width}};
    for (const Activation& one : all) {
      Activation form = one;
      for (float& value : form.parameters | std::views::values) value = 0;
      const auto index = std::size_t(std::ranges::find(forms, form) - forms.begin());
      if (index == forms.size()) forms.push_back(form);
      const std::size_t end = rows.floats.size() + width;
      rows.floats.push_back(float(index));
      for (const float value : one.parameters | std::views::values) rows.floats.push_back(value);
      rows.floats.resize(end);
    }
    return refer_to("activation", std::move(rows)).add("forms", list(forms, activation)).in_line();
  }

  std::string neurons(const Neurons& group) {
    Object object;
    object.add("name", to_json(group.name)).add("size", fmt::to_string(group.size));
    if (group.grid != Neurons{}.grid) object.add("grid", extent(group.grid));
    if (!group.activation.empty()) object.add("activation", activation_list(group.activation));
    if (!group.formula.empty()) object.add("formula", to_json(group.formula));
    if (group.gather != Gather::sum) object.add("gather", fmt::format("\"{}\"", gather_names.at(int(group.gather))));
    if (group.combine != Combine::product)
      object.add("combine", fmt::format("\"{}\"", combine_names.at(int(group.combine))));
    if (group.settles > 0) object.add("settles", fmt::to_string(group.settles));
    object.flag("frozen", group.frozen);
    if (!group.bias) {
      object.add("bias", "false");
    } else if (!group.biases.empty() && tensors_ == nullptr) {
      object.add("bias", list(group.biases, number));
    }
    return object.in_line();
  }

  std::string pairs(const std::vector<std::array<std::uint32_t, 2>>& all) {
    if (stays_inline(all.size())) return list(all, [](auto pair) { return fmt::format("[{}, {}]", pair[0], pair[1]); });
    Tensor rows{.shape = {all.size(), 2}};
    for (const auto& pair : all) rows.integers.insert(rows.integers.end(), pair.begin(), pair.end());
    return refer_to("pairs", std::move(rows)).in_line();
  }

  std::string links(const Links& entry) {
    Object object;
    object.add("from", to_json(entry.from)).add("to", to_json(entry.to));
    if (entry.delay > 0) object.add("delay", fmt::to_string(entry.delay));
    if (entry.pairs) object.add("pairs", pairs(*entry.pairs));
    if (entry.window) object.add("window", window(*entry.window));
    if (entry.pool != Pool::none) object.add("pool", fmt::format("\"{}\"", pool_names.at(int(entry.pool))));
    if (entry.shares) object.add("shares", fmt::to_string(*entry.shares));
    object.flag("transposed", entry.transposed).flag("frozen", entry.frozen);
    if (entry.weights.empty() || tensors_ != nullptr) return object.in_line();
    if (entry.pairs) return object.add("weights", list(entry.weights, number)).in_line();
    const auto& ends = resolved_.entries[&entry - network_.links.data()];
    const Neurons& from = network_.neurons[entry.transposed ? ends.to : ends.from];
    const std::size_t width =
        entry.window ? from.channels() * entry.window->size[0] * entry.window->size[1] : from.size;
    const auto row = [&](std::size_t i) { return list(std::span(entry.weights).subspan(i * width, width), number); };
    const auto targets = std::views::iota(std::size_t{0}, entry.weights.size() / width);
    return object.add("weights", list(targets, row, "    ")).in_line();
  }

  std::string scales(const std::vector<Scale>& all) {
    if (stays_inline(all.size())) return list(all, scale, "    ");
    const bool clamps = std::ranges::any_of(all, &Scale::clamps);
    Tensor rows{.shape = {all.size(), clamps ? 5U : 4U}};
    for (const Scale& one : all) {
      rows.floats.insert(rows.floats.end(), {one.centre, one.factor, one.shift, float(one.log)});
      if (clamps) rows.floats.push_back(float(one.clamps));
    }
    return refer_to("scaling", std::move(rows)).in_line();
  }

  std::string faults(const std::vector<Fault>& all) {
    return stays_inline(all.size()) ? list(all, fault_to_json, "  ")
                                    : refer_to("faults", faults_to_tensor(all)).in_line();
  }

  const Network& network_;
  engine::ResolvedNetwork resolved_;
  Tensors* tensors_;
};

}  // namespace

std::size_t version_for(const Network& network) {
  const bool has_formulas =
      std::ranges::any_of(network.neurons, [](const Neurons& group) { return !group.formula.empty(); });
  const bool transposes_own_weights =
      std::ranges::any_of(network.links, [](const Links& entry) { return entry.transposed && !entry.shares; });
  const Columns& columns = network.columns;
  return has_formulas || transposes_own_weights || !columns.encodings.empty() || columns.figure > 0 ? 2 : 1;
}

std::string network_to_json(const Network& network, Tensors* tensors) {
  if (network.columns.figure > 0 && !shows_figure(network.columns, network.input_count()))
    throw Error("the columns' canvas and figure do not fit the network's inputs");
  return NetworkWriter(network, tensors).write();
}

}  // namespace fascicle::formats
