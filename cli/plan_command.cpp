#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/destinations.hpp"
#include "cli/network_kinds.hpp"
#include "cli/output.hpp"
#include "cli/setup.hpp"

namespace fascicle::cli {
namespace {

// In a label Graphviz reads backslash escapes and HTML entities.
std::string dot_text(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : formats::as_utf8(text)) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c == '&' ? "&amp;" : std::string(1, c < ' ' ? ' ' : char(c));
  }
  return escaped;
}

std::string shape_of(const Neurons& map) { return fmt::format("{}x{}", fmt::join(map.grid, "x"), map.channels()); }

std::string window_kind(const Links& entry) {
  if (entry.pool != Pool::none) return entry.pool == Pool::max ? "max pooling" : "mean pooling";
  return entry.transposed ? "transposed convolution" : "convolution";
}

Json windows_json(const Network& network) {
  Json windows = Json::array();
  for (const Links& entry : network.links) {
    if (!entry.window) continue;
    const Neurons& map = network.group(entry.to);
    windows.push_back({{"from", entry.from},
                       {"to", entry.to},
                       {"kind", window_kind(entry)},
                       {"size", entry.window->size},
                       {"stride", entry.window->stride},
                       {"padding", entry.window->padding},
                       {"map", {map.grid[0], map.grid[1], map.channels()}}});
  }
  return windows;
}

void print_windows(const Network& network) {
  const auto sides = [](Extent extent) { return fmt::to_string(fmt::join(extent, "x")); };
  std::vector<std::vector<std::string>> table{{"window", "size", "stride", "padding", "from -> to"}};
  for (const Links& entry : network.links) {
    if (!entry.window) continue;
    table.push_back({window_kind(entry), sides(entry.window->size), sides(entry.window->stride),
                     sides(entry.window->padding),
                     fmt::format("{} {} -> {} {}", entry.from, shape_of(network.group(entry.from)), entry.to,
                                 shape_of(network.group(entry.to)))});
  }
  fmt::print("\n");
  print_table(table);
}

// Neuron groups are boxes, and each link group is an ellipse between those that it reads and those that it completes.
std::string dot_graph(const Network& network, const PlanSummary& summary) {
  std::string dot = "digraph plan {\n  rankdir=LR;\n  node [fontname=\"sans-serif\"];\n";
  std::map<std::string, std::size_t> ids;
  for (const Neurons& group : network.neurons) {
    const std::size_t id = ids.size();
    ids[group.name] = id;
    const std::string kind = !group.formula.empty()        ? ", formula"
                             : group.activation.size() > 1 ? ", mixed"
                             : group.activation.empty()    ? ""
                                                           : ", " + group.activation[0].kind;
    dot += fmt::format("  n{} [shape=box, label=\"{}\\n{}{}\"];\n", id, dot_text(group.name),
                       group.grid == Extent{1, 1} ? counted(group.size, "neuron") : shape_of(group) + " neurons", kind);
  }
  for (std::size_t step = 1; const LinkGroup& group : summary.groups) {
    dot += fmt::format("  g{0} [style=filled, fillcolor=\"#dbe9f6\", label=\"group {0}\\n{1}\"];\n", step,
                       counted(group.links, "link"));
    for (const std::string& name : group.from) dot += fmt::format("  n{} -> g{};\n", ids.at(name), step);
    for (const std::string& name : group.to) dot += fmt::format("  g{} -> n{};\n", step, ids.at(name));
    ++step;
  }
  return dot + "}\n";
}

void show_plan(const Arguments& arguments) {
  const Network network = open_model(arguments).network;
  const PlanSummary summary = plan(network);
  prepare_destinations(arguments);
  warn_of_extension(arguments, "--dot", "the text that Graphviz's dot draws");
  if (arguments.has("--dot")) write_text(arguments.text("--dot"), dot_graph(network, summary));
  if (arguments.text("--dot") == "-") return;

  Json groups = Json::array();
  std::vector<std::vector<std::string>> table{{"group", "links", "dense", "neurons", "from -> to"}};
  for (const auto& [links, neurons, dense, from, to] : summary.groups) {
    groups.push_back({{"links", links}, {"neurons", neurons}, {"dense_links", dense}, {"from", from}, {"to", to}});
    table.push_back({fmt::to_string(table.size()), fmt::to_string(links), fmt::to_string(dense),
                     fmt::to_string(neurons), fmt::format("{} -> {}", fmt::join(from, ", "), fmt::join(to, ", "))});
  }
  if (arguments.flag("--json")) {
    return print({{"neurons", summary.neurons},
                  {"links", summary.links},
                  {"parameters", summary.parameters},
                  {"groups", groups},
                  {"windows", windows_json(network)}});
  }
  fmt::print("{}, {}, {}\n\n", counted(summary.neurons, "neuron"), counted(summary.links, "link"),
             counted(summary.parameters, "parameter"));
  print_table(table);
  if (has_windows(network)) print_windows(network);
}

}  // namespace

Command plan_command() {
  return {"plan", "Show the link groups that a network compiles to, in order", "plan elman:8,32,4 --dot plan.dot",
          joined({model_options(), {{"--dot", "FILE", "also write the plan as a Graphviz graph; - prints only that"}}}),
          show_plan};
}

}  // namespace fascicle::cli
