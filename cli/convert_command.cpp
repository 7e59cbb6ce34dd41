#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/destinations.hpp"
#include "cli/output.hpp"
#include "cli/pick.hpp"
#include "cli/setup.hpp"
#include "formats/models/shards.hpp"

namespace fascicle::cli {
namespace {

// Opening a model drops its training state, and with another number of --instances all but its best instance. So this
// looks at the file as it is stored.
void refuse_lossy_replacement(const Arguments& arguments, const std::string& file, std::size_t instances) {
  if (argument_naming(arguments, file) != "MODEL") return;
  if (has_extension(arguments.text("MODEL"), ".onnx"))
    throw UsageError(fmt::format("FILE would overwrite MODEL, {}, and lose its own graph; give it another name", file));
  if (!is_safetensors(arguments.text("MODEL"))) return;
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
    model = {.network = mean_network(model), .ensemble = model.ensemble, .residuals = model.residuals};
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
                  {{"FILE", "", "written by its extension: .safetensors, .json, .onnx, .net, .ann or .c", "", true},
                   pick_option()}}),
          convert};
}

}  // namespace fascicle::cli
