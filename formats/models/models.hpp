// The formats of a model. model.cpp picks one by the extension.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "fascicle/files.hpp"
#include "formats/io/input_file.hpp"
#include "formats/models/shards.hpp"

namespace fascicle::formats {

/// Throws what write_model would, and leaves the file as it is.
void check_writable(const std::filesystem::path& file, const Model& model);

/// Nothing if `text` does not begin with a topology's name and a colon.
[[nodiscard]] std::optional<Network> read_short_form(const std::string& text, const ModelOptions& options);
[[nodiscard]] std::string short_form_names();
[[nodiscard]] Network read_layers(InputFile& file, const LayerOptions& options);

[[nodiscard]] Model read_safetensors(InputFile& file, const ChooseShard& choose);
/// The model must have its `parameters`.
void write_safetensors(OutputFile& file, const Model& model);

[[nodiscard]] Model read_fis_model(InputFile& file, const ModelOptions& options);

[[nodiscard]] Model read_ann(InputFile& file);
/// The network must have all its weights. Of the model, this writes the training options and the data files.
void write_ann(OutputFile& file, const Network& network, const Model& model);

[[nodiscard]] Network read_fann_net(InputFile& file);
/// The network must have all its weights.
void write_fann_net(OutputFile& file, const Network& network);

}  // namespace fascicle::formats
