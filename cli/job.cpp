#include "cli/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <thread>

#include "cli/fuzzy_run.hpp"
#include "cli/kinds.hpp"
#include "cli/output.hpp"
#include "cli/ranks.hpp"

namespace fascicle::cli {
namespace {

// A GPU's driver takes about half a second to start, and a CPU core gets through about this many links in that time.
constexpr double links_in_a_gpu_start = 5e9;

// "tanh,sigmoid:slope=2": a word with = is a parameter of the kind before it.
std::vector<Activation> read_activations(const Arguments& arguments, const std::string& option) {
  const std::vector<Activation> kinds = activations();
  std::vector<Activation> list;
  for (const std::string& item : arguments.list(option)) {
    for (const std::string& word : split(item, ":")) {
      const std::vector<std::string> sides = split(word, "=");
      if (sides.size() == 2 && !list.empty() && !std::isnan(to_number(sides[1]))) {
        list.back().parameters[sides[0]] = float(to_number(sides[1]));
      } else if (std::ranges::find(kinds, word, &Activation::kind) != kinds.end()) {
        list.emplace_back(word);
      } else {
        arguments.reject(option, fmt::format("kinds as in sigmoid:slope=2 ({})",
                                             fmt::join(kinds | std::views::transform(&Activation::kind), ", ")));
      }
    }
  }
  return list;
}

ModelOptions read_model_options(const Arguments& arguments, std::function<Widths(Widths)> complete) {
  ModelOptions options{{read_activations(arguments, "--activation")}, std::move(complete), arguments.flag("--tied")};
  const std::vector<Activation> output = read_activations(arguments, "--output-activation");
  if (output.size() > 1) arguments.reject("--output-activation", "one activation");
  if (!output.empty()) options.layers.output_activation = output[0];
  options.resolution = fuzzy_options(arguments).resolution;
  options.matlab = fuzzy_options(arguments).matlab;
  return options;
}

Model open_model(const Arguments& arguments, std::function<Widths(Widths)> complete,
                 const formats::ChooseShare& choose) {
  const ModelOptions options = read_model_options(arguments, std::move(complete));
  const std::size_t instances = arguments.has("--instances") ? arguments.count("--instances") : 0;

  Model model = formats::read_share(arguments.text("MODEL"), options, [&](std::size_t count, std::size_t best) {
    return instances == 0 || instances == count ? choose(count, best) : Share{best, 1};
  });
  if (arguments.has("--faults")) read_faults(arguments.text("--faults"), model);
  for (const std::string& remark : model.remarks) warn(remark);
  model.training.reset();
  model.notes.clear();
  if (instances == 0 || instances == model.instances) return model;
  if (model.instances > 1) {
    note(arguments, fmt::format("the model has {} instances; those asked for start from its best", model.instances));
  }
  if (!model.parameters.empty()) {
    model.network = model.network.of_instance(std::exchange(model.best, 0)).with_parameters(model.parameters);
    model.parameters = {};
  }
  model.instances = instances;
  return model;
}

// The data must be opened to complete a short form, and how to read it depends on the kind of network.
bool short_form_is_unsupervised(const Arguments& arguments) {
  // Inputs that fit any form: a CNN takes them for a large square image.
  const auto any_sizes = [](Widths /*known*/) { return Widths{std::size_t{1} << 20U, 1}; };
  return read_model(arguments.text("MODEL"), read_model_options(arguments, any_sizes)).network.unsupervised;
}

Extent read_patch(const Arguments& arguments, Extent saved) {
  if (!arguments.has("--patch")) return saved;
  const std::vector<std::string> sides =
      arguments.list("--patch", arguments.text("--patch").find('X') == std::string::npos ? "x" : "X");
  const auto is_side = [](const std::string& side) {
    return std::fmod(to_number(side), 2) == 1 && to_number(side) < 1e6;
  };
  if (sides.empty() || sides.size() > 2 || !std::ranges::all_of(sides, is_side)) {
    arguments.reject("--patch", "odd numbers of rows and columns, as in 3x3");
  }
  const Extent given{std::size_t(to_number(sides.front())), std::size_t(to_number(sides.back()))};
  if (saved[0] != 0 && saved != given)
    arguments.reject("--patch", fmt::format("{}, as the model has", fmt::join(saved, "x")));
  return given;
}

DataReader open_data(const Arguments& arguments, Widths widths, Columns columns, bool unsupervised) {
  if (unsupervised) widths.outputs = 0;
  columns.patch = read_patch(arguments, columns.patch);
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
                           .target_file = arguments.text("--target-file")});
  for (const std::string& remark : reader.info().remarks) note(arguments, remark);
  return reader;
}

}  // namespace

Options common_options() {
  return {
      {"--device", "NAME", "auto, cpu, cuda[:N], opencl[:N] or reference", "auto"},
      {"--schedule", "auto|groups|fused", "a launch per link group, or one generated kernel on a GPU", "auto"},
      {"--variant", "auto|local|private", "where a fused kernel over many samples keeps its weights", "auto"},
      {"--threads", "N", "CPU threads [all]"},
      {"--instances", "N", "how many networks [the file's count, or 1]"},
      {"--seed", "N", "for the weights that the model lacks, and all else that is random", "1"},
      {"--json", "", "print the result as one JSON object"},
      {"--quiet,-q", "", "no notes and no progress bar"},
  };
}

Options model_options(bool required) {
  return {
      {"MODEL", "", "a .json, .safetensors, .net, .ann, .fis or .layers file, or a short form such as mlp:_,16,_", "",
       required},
      {"--activation", "KIND,...", "of a short form: one, or one per layer, as in tanh or sigmoid:slope=2"},
      {"--output-activation", "KIND", "of a short form's last layer"},
      {"--resolution", "N", "the sample points of a fuzzy output [100]"},
      {"--matlab", "", "a fuzzy output has MATLAB's 101 points, and the mid-range where no rule fires"},
      {"--tied", "", "an autoencoder's way back has the weights of its way in"},
      {"--faults", "FILE", "damage the model, by lines such as remove n5 and stuck w1,3 = 0.2"},
  };
}

Options data_options(const std::string& name, bool required) {
  return {
      {name, "", "CSV, TSV, .npy, .fld, .samples, FANN data, IDX or an image, plain or gzipped; - is standard input",
       "", required},
      {"--format", "csv|tsv|npy|fld|samples|fann|idx|image", "overrides the extension"},
      {"--header", "", "the first line names the columns, even though it has numbers"},
      {"--target", "NAME,...", "the target columns, by name or by number from 1 [the last]"},
      {"--ignore", "NAME,...", "columns to leave out"},
      {"--classes", "", "every distinct target is a class, numbers too"},
      {"--lags", "K", "the inputs are the last K rows"},
      {"--horizon", "H", "the target is its column's value H rows later"},
      {"--patch", "RxC", "each pixel's neighbourhood in an image is a sample"},
      {"--target-file", "FILE", "the labels of IDX images, or the clean image for --patch"},
  };
}

Model open_model(const Arguments& arguments) { return open_model(arguments, {}, formats::all_instances); }

Share own_instances(std::size_t instances, std::size_t /*best*/) { return ranks().share_of(instances); }

Job open_job(const Arguments& arguments, const formats::ChooseShare& choose) {
  std::optional<DataReader> data;
  const auto complete = [&](Widths known) {
    return data.emplace(open_data(arguments, known, {}, short_form_is_unsupervised(arguments))).info().widths;
  };
  Model model = open_model(arguments, complete, choose);
  Network& network = model.network;
  if (!data)
    data = open_data(arguments, {network.input_count(), network.output_count()}, network.columns, network.unsupervised);
  network.columns = data->info().columns;
  return {std::move(model), std::move(*data)};
}

double links_for(const Model& model, double rows) {
  const Network& network = model.network;
  return double(has_windows(network) ? plan(network).links : network.parameter_count()) * double(model.instances) *
         rows;
}

BatchOptions batch_options(const Arguments& arguments, double links) {
  BatchOptions options{.seed = arguments.count("--seed", 0),
                       .device = arguments.text("--device"),
                       .schedule = arguments.text("--schedule"),
                       .variant = arguments.text("--variant"),
                       .threads = arguments.has("--threads") ? arguments.count("--threads") : 0};
  const std::string kind = options.device.substr(0, options.device.find(':'));
  if (kind != "auto" && kind != "cpu" && kind != "cuda" && kind != "opencl" && kind != "reference") {
    arguments.reject("--device", "auto, cpu, cuda[:N], opencl[:N] or reference");
  }
  // The cores count, and not --threads, which must not change a result.
  const bool small = links < links_in_a_gpu_start * std::max(1U, std::thread::hardware_concurrency());
  const bool needs_gpu = options.schedule == "fused" || options.variant != "auto";
  if (options.device == "auto" && small && !needs_gpu) options.device = "cpu";
  return options;
}

void check_not_overwriting(const Arguments& arguments, const std::string& written,
                           std::initializer_list<std::string> others) {
  const auto path = [&](const std::string& name) {
    std::error_code ignored;  // opening the file will tell
    return std::filesystem::weakly_canonical(std::filesystem::absolute(arguments.text(name), ignored), ignored);
  };
  for (const std::string& other : others) {
    if (arguments.has(written) && arguments.has(other) && arguments.text(other) != "-" && !path(other).empty() &&
        path(written) == path(other)) {
      throw UsageError(
          fmt::format("{} would overwrite {}, {}; give it another name", written, other, arguments.text(other)));
    }
  }
}

}  // namespace fascicle::cli
