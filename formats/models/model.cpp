// Picks a model's format by its name, and goes between a Model and a Batch.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "fascicle/error.hpp"
#include "formats/c/code.hpp"
#include "formats/io/text.hpp"
#include "formats/models/models.hpp"
#include "formats/models/neat.hpp"
#include "formats/models/network_json.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/prepare/encoder.hpp"

namespace fascicle {
namespace {

using formats::extension_of;
using formats::OutputFile;

Model read_json_model(formats::InputFile& file) {
  const formats::JsonDocument document(file.text(), file.name());
  const formats::Json root = document.root();
  return {formats::is_neat_export(root) ? formats::neat_from_json(root) : formats::network_from_json(root)};
}

// FANN prescribes no extension, so its networks come under any name.
bool is_fann_net(const std::string& name) {
  constexpr std::string_view magic = "FANN_";
  std::error_code unreadable;
  return std::filesystem::is_regular_file(name, unreadable) &&
         std::ranges::equal(formats::InputFile(name).read<char>(magic.size()), magic);
}

Model read_file(const std::string& name, const ModelOptions& options, const formats::ChooseShard& choose) {
  using namespace formats;
  const std::map<std::string, std::function<Model(InputFile&)>> readers{
      {".json", read_json_model},
      {".safetensors", [&](InputFile& file) { return read_safetensors(file, choose); }},
      {".net", [](InputFile& file) { return Model{read_fann_net(file)}; }},
      {".ann", read_ann},
      {".onnx", read_onnx},
      {".layers", [&](InputFile& file) { return Model{read_layers(file, options.layers)}; }},
      {".fis", [&](InputFile& file) { return read_fis_model(file, options); }}};
  const std::string extension = extension_of(name);
  const auto reader = readers.find(!readers.contains(extension) && is_fann_net(name) ? ".net" : extension);
  if (extension == ".pt" || extension == ".pth") {
    throw UsageError(
        name + ": PyTorch's own files are not read; export the module with torch.onnx.export, and give the .onnx file");
  }
  if (reader == readers.end()) {
    throw UsageError(
        fmt::format("{}: a model is a .json, .safetensors, .onnx, .net, .ann, .layers or .fis file, or a short form "
                    "such as mlp:2,4,1 ({})",
                    name, short_form_names()));
  }
  InputFile file(name);
  if (reader->first != ".layers" && (!options.layers.activation.empty() || options.layers.output_activation)) {
    throw UsageError(name + ": has its own activations; only a short form or a .layers file takes others");
  }
  if (reader->first != ".layers" && options.layers.normalise)
    throw UsageError(name + ": only a short form or a .layers file can be given layer normalisation");
  return reader->second(file);
}

// The engine's checks and the writers do not know which file they are working for.
template <typename Work>
void naming(const std::string& file, Work work) {
  try {
    work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(file)) throw;
    throw Error(fmt::format("{}: {}", file, error.what()));
  }
}

void check_counts(const Model& model) {
  const std::size_t count = model.network.parameter_count();
  if (model.best >= model.instances ||
      (!model.parameters.empty() && model.parameters.size() != model.instances * count)) {
    throw Error(fmt::format("a model of {} instances with {} parameters each cannot have {} values and {} as its best",
                            model.instances, count, model.parameters.size(), model.best));
  }
}

View best_parameters(const Model& model) {
  const std::size_t count = model.network.parameter_count();
  return {model.parameters.data() + model.best * count, {count}};
}

// What a format that holds one instance gets.
Network single_network(const Model& model) {
  if (model.ensemble && model.instances > 1 && !model.parameters.empty()) return mean_network(model);
  if (model.parameters.empty()) return model.instances > 1 ? model.network.of_instance(model.best) : model.network;
  const View best = best_parameters(model);
  const std::vector<float> values(best.data, best.data + best.shape.count());
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    throw Error("the instance has diverged: not all of its weights are finite");
  }
  return model.network.of_instance(model.best).with_parameters(values);
}

// JSON leaves out all of an entry's weights or none.
bool is_partly_drawn(const Links& links) {
  return std::ranges::any_of(links.weights, [](float weight) { return std::isnan(weight); });
}

Model with_drawn_weights(Model model) {
  Network sound = model.network;  // a batch would give added links their place among the parameters
  sound.faults.clear();
  model.parameters = Batch(std::move(sound), {.instances = model.instances, .device = "cpu"}).parameters();
  return model;
}

void write_format(OutputFile& file, const Model& model, const std::string& extension) {
  if (extension == ".safetensors") {
    formats::write_safetensors(file, model);
  } else if (extension == ".net") {
    formats::write_fann_net(file, single_network(model));
  } else if (extension == ".ann") {
    formats::write_ann(file, single_network(model), model);
  } else if (extension == ".json") {
    file.write(formats::network_to_json(single_network(model)));
  } else if (extension == ".onnx") {
    formats::write_onnx(file, single_network(model));
  } else if (extension == ".c") {
    formats::c::write_source(file, single_network(model));
  } else {
    throw UsageError(file.path().string() +
                     ": the extension picks a model's format: use .safetensors, .json, .onnx, .net, .ann or .c");
  }
}

void write_draft(OutputFile& file, const Model& model) {
  const std::string extension = extension_of(file.path());
  naming(file.path().string(), [&] {
    check_counts(model);
    formats::check_encodings(model.network.columns, model.network.input_count());
    if (model.parameters.empty() &&
        (extension != ".json" || std::ranges::any_of(model.network.links, is_partly_drawn))) {
      write_format(file, with_drawn_weights(model), extension);
    } else {
      write_format(file, model, extension);
    }
  });
}

}  // namespace

Model read_model(const std::string& model, const ModelOptions& options) {
  return formats::read_shard(model, options, formats::all_instances);
}

Model formats::read_shard(const std::string& model, const ModelOptions& options, const ChooseShard& choose) {
  if ((options.resolution > 0 || options.matlab) && extension_of(model) != ".fis") {
    throw UsageError(fmt::format("{}: only a .fis file takes --resolution or --matlab", model));
  }
  if (auto network = formats::read_short_form(model, options)) return {std::move(*network)};
  Model read = read_file(model, options, choose);
  naming(model, [&] { std::ignore = plan(read.network); });
  return read;
}

std::string formats::holds_only_best(const std::string& file, std::size_t instances) {
  return fmt::format("{} holds only the best of {} instances; .safetensors holds all", file, instances);
}

void formats::check_writable(const std::filesystem::path& file, const Model& model) {
  OutputFile dropped(file, OutputFile::Use::trial);
  write_draft(dropped, model);
}

std::vector<std::string> write_model(const std::filesystem::path& file, const Model& model) {
  OutputFile output(file);
  write_draft(output, model);
  output.commit();

  const std::string name = file.string();
  const std::string extension = extension_of(file);
  std::vector<std::string> left_out;
  if (extension != ".safetensors" && model.instances > 1 && !model.ensemble) {
    left_out.push_back(formats::holds_only_best(name, model.instances));
  }
  if (extension != ".safetensors" && !model.residuals.empty())
    left_out.push_back(fmt::format("{} has no place for the sizes of intervals; .safetensors has", name));
  if ((extension == ".net" || extension == ".ann") && model.network.columns != Columns{}) {
    left_out.push_back(
        fmt::format("{} has no place for column names, classes, lags, a horizon or a patch; .json has", name));
  }
  if ((extension == ".net" || extension == ".ann") && !model.network.columns.encodings.empty()) {
    left_out.push_back(fmt::format(
        "{} has no place for the encoding of words and gaps, so it takes their indicators and not raw rows; "
        ".json, .onnx and .c take raw rows",
        name));
  }
  if (extension == ".net" && (model.network.unsupervised || !model.network.trainer.empty() ||
                              std::ranges::any_of(model.network.links, &Links::frozen) ||
                              std::ranges::any_of(model.network.neurons, &Neurons::frozen))) {
    left_out.push_back(fmt::format("{} does not say how the network is trained, or what is frozen; .json does", name));
  }
  return left_out;
}

Batch load(Model model, BatchOptions options) {
  check_counts(model);
  if (options.instances == 1) options.instances = model.instances;
  const bool whole = options.instances == model.instances && !options.shared_weights;
  if (!model.parameters.empty() && options.parameters.data == nullptr) {
    const Shape shape{model.instances, model.network.parameter_count()};
    options.parameters = whole ? View(model.parameters.data(), shape) : best_parameters(model);
  }
  // In a file with no instances of its own, faults may name those of the batch that is asked for.
  const bool population = !model.parameters.empty() || model.instances > 1;
  Batch batch(population && !whole ? model.network.of_instance(model.best) : std::move(model.network), options);
  if (whole) batch.set_best(model.best);
  return batch;
}

Batch load(const std::string& model, const BatchOptions& options) { return load(read_model(model), options); }

}  // namespace fascicle
