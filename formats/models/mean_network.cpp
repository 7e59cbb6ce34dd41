// Joins a model's instances into one network that ends in the mean of their outputs. A mean of weights would be wrong.
#include <algorithm>
#include <cmath>
#include <span>

#include "engine/expression/lexer.hpp"
#include "engine/network/resolved_network.hpp"
#include "engine/runtime/fail.hpp"
#include "fascicle/files.hpp"

namespace fascicle {
namespace {

/// Gives the groups that a formula reads other names. A function may be called like a group, and keeps its name.
std::string with_names(const std::string& formula, const std::map<std::string_view, std::string>& names) {
  const std::vector<engine::expr::Token> tokens = engine::expr::tokenize(formula);
  std::string text = formula;
  for (std::size_t k = tokens.size() - 1; k-- > 0;) {
    const std::string_view word = tokens[k].text;
    if (tokens[k].kind != engine::expr::Token::Kind::name || tokens[k + 1].text == "(" || !names.contains(word))
      continue;
    text.replace(word.data() - formula.data(), word.size(), names.at(word));
  }
  return text;
}

void add_member(Network& whole, const Network& member, std::size_t instance, float share) {
  const engine::ResolvedNetwork resolved(member);
  const auto is_input = [&](const std::string& name) { return std::ranges::count(member.inputs, name) > 0; };
  // A formula can only read a name that is an identifier.
  const bool has_formulas =
      std::ranges::any_of(member.neurons, [](const Neurons& group) { return !group.formula.empty(); });
  const auto renamed = [&](const std::string& name) {
    if (is_input(name)) return name;
    return has_formulas ? fmt::format("{}_{}", name, instance) : fmt::format("{}/{}", instance, name);
  };
  for (std::size_t g = 0; g < member.neurons.size(); ++g) {
    if (is_input(member.neurons[g].name)) continue;
    Neurons& group = whole.neurons.emplace_back(member.neurons[g]);
    group.name = renamed(group.name);
    std::map<std::string_view, std::string> read;
    for (const engine::Formula::Read& one : resolved.groups[g].reads()) {
      read[member.neurons[one.group].name] = renamed(member.neurons[one.group].name);
    }
    if (!read.empty()) group.formula = with_names(group.formula, read);
  }
  const std::size_t first_entry = whole.links.size();
  for (Links entry : member.links) {
    entry.from = renamed(entry.from);
    entry.to = renamed(entry.to);
    if (entry.shares) *entry.shares += first_entry;
    whole.links.push_back(std::move(entry));
  }
  for (const std::string& name : member.outputs) {
    Links& entry = whole.links.emplace_back(Links{renamed(name), "mean/" + name});
    entry.pairs.emplace();
    for (std::uint32_t i = 0; i < member.group(name).size; ++i) entry.pairs->push_back({i, i});
    entry.weights.assign(entry.pairs->size(), share);
  }
}

}  // namespace

Network mean_network(const Model& model) {
  const Network& single = model.network;
  if (!single.faults.empty()) throw Error("networks with faults cannot be joined into one; pick one, or all");
  if (std::ranges::any_of(single.neurons, &Neurons::settles)) {
    throw Error("Hopfield nets cannot be joined into one network; pick one, or all");
  }
  if (std::ranges::count(single.links, Pool::winner, &Links::pool) > 0) throw Error("the winners of maps have no mean");
  const std::size_t count = single.parameter_count();
  if (model.parameters.size() != model.instances * count) {
    engine::fail("the mean of {} instances needs {} parameters of each, but the model has {} in all", model.instances,
                 count, model.parameters.size());
  }
  const auto parameters_of = [&](std::size_t instance) {
    return std::span(model.parameters).subspan(instance * count, count);
  };
  std::vector<std::size_t> sound;
  for (std::size_t instance = 0; instance < model.instances; ++instance) {
    if (std::ranges::all_of(parameters_of(instance), [](float value) { return std::isfinite(value); })) {
      sound.push_back(instance);
    }
  }
  if (sound.empty()) throw Error("every instance of the model has diverged");

  Network whole = single;
  std::erase_if(whole.neurons,
                [&](const Neurons& group) { return std::ranges::count(single.inputs, group.name) == 0; });
  whole.links.clear();
  if (whole.trainer == "cd") whole.trainer.clear();
  for (std::string& name : whole.outputs) {
    whole.neurons.push_back({.name = "mean/" + name, .size = single.group(name).size, .bias = false});
    name = whole.neurons.back().name;
  }
  for (const std::size_t instance : sound) {
    const std::span<const float> own = parameters_of(instance);
    add_member(whole, single.with_parameters({own.begin(), own.end()}), instance, 1 / float(sound.size()));
  }
  return whole;
}

}  // namespace fascicle
