#include "cli/setup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <thread>

#include "cli/mpi/ranks.hpp"
#include "cli/network_kinds.hpp"
#include "cli/option_values.hpp"
#include "cli/output.hpp"
#include "cli/run/fuzzy_run.hpp"

namespace fascicle::cli {
namespace {

// A GPU's driver takes about half a second to start, and a CPU core gets through about this many links in that time.
constexpr double links_in_a_gpu_start = 5e9;

ModelOptions read_model_options(const Arguments& arguments, std::function<Widths(Widths)> complete) {
  ModelOptions options{{read_activations(arguments, "--activation")}, std::move(complete), arguments.flag("--tied")};
  const std::vector<Activation> output = read_activations(arguments, "--output-activation");
  if (output.size() > 1) arguments.reject("--output-activation", "one activation");
  if (!output.empty()) options.layers.output_activation = output[0];
  options.layers.normalise = arguments.flag("--normalise");
  options.resolution = fuzzy_options(arguments).resolution;
  options.matlab = fuzzy_options(arguments).matlab;
  return options;
}

Model open_model(const Arguments& arguments, std::function<Widths(Widths)> complete,
                 const formats::ChooseShard& choose) {
  const ModelOptions options = read_model_options(arguments, std::move(complete));
  const std::size_t instances = arguments.has("--instances") ? arguments.count("--instances") : 0;

  Model model = formats::read_shard(arguments.text("MODEL"), options, [&](std::size_t count, std::size_t best) {
    return instances == 0 || instances == count ? choose(count, best) : formats::best_instance(count, best);
  });
  if (arguments.has("--faults")) read_faults(arguments.text("--faults"), model);
  for (const std::string& remark : model.remarks) warn(remark);
  if (model.training) model.notes.clear();  // a checkpoint's notes record the command that wrote it
  model.training.reset();
  if (instances == 0 || instances == model.instances) return model;
  if (model.instances > 1) {
    note(arguments, fmt::format("the model has {} instances; those asked for start from its best", model.instances));
  }
  if (!model.parameters.empty()) {
    model.network = model.network.of_instance(std::exchange(model.best, 0)).with_parameters(model.parameters);
    model.parameters = {};
  }
  model.instances = instances;
  model.residuals.clear();
  return model;
}

// The data must be opened to complete a short form, and how to read it depends on the kind of network.
bool short_form_is_unsupervised(const Arguments& arguments) {
  // Inputs that fit any form: a CNN takes them for a large square image.
  const auto any_sizes = [](Widths /*known*/) { return Widths{std::size_t{1} << 20U, 1}; };
  return read_model(arguments.text("MODEL"), read_model_options(arguments, any_sizes)).network.unsupervised;
}

bool trains(const Arguments& arguments) { return arguments.fallbacks.contains("--epochs"); }

// Release 0.1.0 took an index column for an input. Its checkpoints go on with the sizes that they have.
Widths widths_to_resume(const Arguments& arguments, Widths known) {
  const std::string file = arguments.text("--checkpoint");
  if (!arguments.flag("--resume") || known.inputs > 0 || !std::filesystem::exists(file)) return known;
  const Model saved = formats::read_shard(file, {}, formats::best_instance);
  if (!saved.training || !saved.network.columns.encodings.empty()) return known;
  return {saved.network.input_count(), known.outputs > 0 ? known.outputs : saved.network.output_count()};
}

DataReader open_data(const Arguments& arguments, Widths widths, Columns columns, bool unsupervised, bool untrained) {
  if (unsupervised) widths.outputs = 0;
  if (arguments.has("--patch")) {
    const Extent given = read_patch(arguments);
    if (columns.patch[0] != 0 && columns.patch != given)
      arguments.reject("--patch", fmt::format("{}, as the model has", fmt::join(columns.patch, "x")));
    columns.patch = given;
  }
  for (const auto& [option, value] : {std::pair("--lags", &columns.lags), std::pair("--horizon", &columns.horizon)}) {
    if (!arguments.has(option)) continue;
    const std::size_t given = arguments.count(option, 0);
    if (*value != 0 && *value != given) arguments.reject(option, fmt::format("{}, as the model has", *value));
    *value = given;
  }
  const bool inputs_only = arguments.has("INPUTS") || unsupervised;
  const std::string file = arguments.text(arguments.has("INPUTS") ? "INPUTS" : "DATA");
  DataReader reader(file, {.format = arguments.text("--format"),
                           .header = arguments.flag("--header"),
                           .targets = arguments.list("--target"),
                           .ignore = arguments.list("--ignore"),
                           .classes = arguments.flag("--classes"),
                           .inputs_only = inputs_only,
                           .widths = widths,
                           .columns = std::move(columns),
                           .target_file = arguments.text("--target-file"),
                           .categories = arguments.list("--categories"),
                           .learn_encoding = untrained && trains(arguments),
                           .weight = arguments.text("--weight")});
  if (arguments.has("--patch") && !reader.info().image)
    throw UsageError(fmt::format("--patch takes the samples from an image, and {} is none", file));
  return reader;
}

}  // namespace

Options common_options() {
  return under(
      "Options of every command",
      {
          {"--device", "NAME",
           "auto, cpu, cuda[:N], opencl[:N] or reference; auto takes a GPU only for a job that repays its start",
           "auto"},
          {"--schedule", "auto|groups|fused", "a launch per link group, or one generated kernel on a GPU", "auto"},
          {"--variant", "auto|local|private", "where a fused kernel over many samples keeps its weights", "auto"},
          {"--precision", "float32|bf16", "the least that products may use; sums and weights stay float32", "float32"},
          {"--threads", "N", "on the CPU; it never changes a result [all]"},
          {"--instances", "N", "how many networks [the file's count, or 1]"},
          {"--seed", "N", "for the weights that the model lacks, and all else that is random", "1"},
          {"--json", "", "print the result as one JSON object"},
          {"--quiet,-q", "", "no notes and no progress bar"},
          {"--help,-h", "", "print this page"},
      });
}

Options model_options(bool required) {
  const std::vector<Activation> kinds = activations();
  return under("The model",
               {
                   {"MODEL", "",
                    "a .json, .safetensors, .onnx, .net, .ann, .fis or .layers file, or a short form: mlp:9,15,6,1  "
                    "shortcut:8,16,8,2  rbf:2,20,1  elman:8,32,4  gru:8,32,4  lstm:8,32,4  ctrnn:8,32,4  rbm:784,256  "
                    "hopfield:100  kohonen:3,20x20  "
                    "autoencoder:784,64  cnn:28x28x1,c16k5,p2,128,10. _ takes a size from the data, as in mlp:_,16,_",
                    "", required},
                   {"--activation", "KIND,...",
                    fmt::format("of a short form: one, or one per layer, as in tanh,sigmoid:slope=2. The kinds are {} "
                                "[sigmoid; tanh for policies and recurrent nets, gaussian for rbf, relu for cnn]",
                                fmt::join(kinds | std::views::transform(&Activation::kind), ", "))},
                   {"--output-activation", "KIND",
                    "of a short form's last layer [as the others; linear for policies, recurrent nets and rbf, softmax "
                    "for cnn]"},
                   {"--normalise", "", "put layer normalisation before each hidden activation of a short form"},
                   {"--resolution", "N", "the sample points of a fuzzy output [100]"},
                   {"--matlab", "", "a fuzzy output has MATLAB's 101 points, and the mid-range where no rule fires"},
                   {"--tied", "", "an autoencoder's way back has the weights of its way in"},
                   {"--faults", "FILE", "damage the model, by lines such as remove n5 and stuck w1,3 = 0.2"},
               });
}

Options data_options(const std::string& name) {
  return under(
      "The data",
      {
          {name, "",
           "CSV, TSV, .npy, .npz, .fld, .samples, FANN data, IDX or an image, plain or gzipped; - is CSV on standard "
           "input"},
          {"--format", "csv|tsv|npy|npz|fld|samples|fann|idx|image", "how to read the data [by its extension]"},
          {"--header", "", "the first line names the columns, even though it has numbers"},
          {"--target", "NAME,...", "the target columns, by name or by number from 1 [the model's, or the last]"},
          {"--ignore", "NAME,...", "columns to leave out, by name or by number from 1 [none]"},
          {"--categories", "NAME,...", "inputs whose every distinct value is a category, numbers too [those of words]"},
          {"--classes", "", "every distinct target is a class, numbers too"},
          {"--lags", "K", "the inputs are the last K rows [the model's, or none]"},
          {"--horizon", "H",
           "the target is its column's value H rows later [the model's, or 0; 1 for one column with --lags]"},
          {"--patch", "RxC", "each pixel's neighbourhood in an image is a sample, as in 3x3 [the model's, or none]"},
          {"--target-file", "FILE",
           "the targets, if they have a file of their own: a table, IDX labels or the clean image"},
      });
}

Model open_model(const Arguments& arguments) { return open_model(arguments, nullptr, formats::all_instances); }

Model open_model(const Arguments& arguments, Widths widths, const formats::ChooseShard& choose) {
  return open_model(arguments, [=](Widths /*known*/) { return widths; }, choose);
}

Shard own_instances(std::size_t instances, std::size_t /*best*/) { return ranks().shard_of(instances); }

Setup open_setup(const Arguments& arguments, const formats::ChooseShard& choose) {
  std::optional<DataReader> data;
  const auto complete = [&](Widths known) {
    return data
        .emplace(
            open_data(arguments, widths_to_resume(arguments, known), {}, short_form_is_unsupervised(arguments), true))
        .info()
        .widths;
  };
  Model model = open_model(arguments, complete, choose);
  Network& network = model.network;
  if (!data) {
    data = open_data(arguments, {network.input_count(), network.output_count()}, network.columns, network.unsupervised,
                     !has_weights(model));
  }
  network.columns = data->info().columns;
  DataFile file(arguments, std::move(*data), network);
  return {std::move(model), std::move(file)};
}

bool has_weights(const Model& model) {
  return !model.parameters.empty() ||
         std::ranges::any_of(model.network.links, [](const Links& links) { return !links.weights.empty(); });
}

double links_for(const Model& model, double rows) {
  const Network& network = model.network;
  return double(has_windows(network) ? plan(network).links : network.parameter_count()) * double(model.instances) *
         rows;
}

BatchOptions batch_options(const Arguments& arguments, double links) {
  BatchOptions options{.seed = arguments.count("--seed", 0),
                       .device = read_device(arguments),
                       .schedule = arguments.text("--schedule"),
                       .variant = arguments.text("--variant"),
                       .threads = arguments.has("--threads") ? arguments.count("--threads") : 0,
                       .precision = arguments.text("--precision")};
  // The cores count, and not --threads, which must not change a result.
  const bool small = links < links_in_a_gpu_start * std::max(1U, std::thread::hardware_concurrency());
  const bool needs_gpu = options.schedule == "fused" || options.variant != "auto";
  if (options.device == "auto" && small && !needs_gpu) options.device = "cpu";
  return options;
}

}  // namespace fascicle::cli
