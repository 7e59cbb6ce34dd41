#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/destinations.hpp"
#include "cli/network_kinds.hpp"
#include "cli/output.hpp"
#include "cli/pick.hpp"
#include "cli/setup.hpp"
#include "formats/models/shards.hpp"

namespace fascicle::cli {
namespace {

// The instances side by side as one network, which ends in the mean of their outputs. A mean of weights would be wrong.
Network averaging_network(const Model& model, const std::vector<std::size_t>& instances) {
  const Network& single = model.network;
  if (settles(single)) throw Error("Hopfield nets cannot be joined into one network; pick one, or all");
  const auto is_input = [&](const std::string& name) { return std::ranges::count(single.inputs, name) > 0; };
  Network whole = single;
  std::erase_if(whole.neurons, [&](const Neurons& group) { return !is_input(group.name); });
  whole.links.clear();
  if (whole.trainer == "cd") whole.trainer.clear();
  for (std::string& name : whole.outputs) {
    whole.neurons.push_back({.name = "mean/" + name, .size = single.group(name).size, .bias = false});
    name = whole.neurons.back().name;
  }
  for (const std::size_t instance : instances) {
    const auto renamed = [&](const std::string& name) {
      return is_input(name) ? name : fmt::format("{}/{}", instance, name);
    };
    const Network member = single.with_parameters(parameters_of(model, instance));
    for (const Neurons& group : member.neurons) {
      if (!is_input(group.name)) whole.neurons.emplace_back(group).name = renamed(group.name);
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
      entry.weights.assign(entry.pairs->size(), 1 / float(instances.size()));
    }
  }
  return whole;
}

// Opening a model drops its training state, and with another number of --instances all but its best instance. So this
// looks at the file as it is stored.
void refuse_lossy_replacement(const Arguments& arguments, const std::string& file, std::size_t instances) {
  if (argument_naming(arguments, file) != "MODEL" || !is_safetensors(arguments.text("MODEL"))) return;
  const Model stored = formats::read_shard(arguments.text("MODEL"), {}, formats::best_instance);
  const bool drops_instances = stored.instances > 1 && stored.instances != instances;
  if (!drops_instances && !stored.training) return;
  throw UsageError(fmt::format("FILE would overwrite MODEL, {}, and lose {}; give it another name", file,
                               drops_instances ? fmt::format("all but the best of its {} instances", stored.instances)
                                               : "the training state of that checkpoint"));
}

void convert(const Arguments& arguments) {
  const std::string file = arguments.text("FILE");
  Model model = open_model(arguments);
  const Pick pick(arguments, model);
  if (model.parameters.empty() || !model.network.faults.empty()) make_concrete(arguments, model);

  // Asking for many instances and then keeping one is not what anybody means.
  const bool all = pick.kind == Pick::Kind::all ||
                   (arguments.has("--instances") && !arguments.has("--pick") && is_safetensors(file));
  if (all && model.instances > 1 && !is_safetensors(file)) {
    throw Error(fmt::format("{}: only .safetensors holds {} instances; use that, or --pick one or their mean", file,
                            model.instances));
  }
  prepare_destinations(arguments, all || model.instances == 1 ? "FILE" : "");
  refuse_lossy_replacement(arguments, file, model.instances);
  if (pick.kind == Pick::Kind::mean) {
    if (!model.network.faults.empty()) throw Error("networks with faults cannot be joined into one; pick one, or all");
    model = {averaging_network(model, pick.instances(model.instances))};
  } else if (!all && model.instances > 1) {
    note(arguments, fmt::format("writing instance {} of {}; --pick all keeps all", pick.index, model.instances));
    model = only_instance(model, pick.index);
  }
  save(file, model);
  if (arguments.flag("--json")) print({{"file", file}, {"instances", model.instances}});
}

}  // namespace

Command convert_command() {
  return {"convert", "Write a model in another format", "convert flowers.safetensors winner.c",
          joined({model_options(),
                  {{"FILE", "", "written by its extension: .safetensors, .json, .net, .ann or .c", "", true},
                   pick_option()}}),
          convert};
}

}  // namespace fascicle::cli
