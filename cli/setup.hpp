// What the commands share: their common options, and getting from those to a model, its data and a device.
#pragma once

#include <cstddef>
#include <string>

#include "cli/command.hpp"
#include "cli/data_file.hpp"
#include "fascicle/fascicle.hpp"
#include "formats/models/shards.hpp"

namespace fascicle::cli {

[[nodiscard]] Options common_options();
/// MODEL, and the activations of a short form.
[[nodiscard]] Options model_options(bool required = true);
/// DATA, under the given name, and how to read it. It is optional, since a `.ann` MODEL may name it.
[[nodiscard]] Options data_options(const std::string& name = "DATA");

/// MODEL with as many instances as were asked for.
[[nodiscard]] Model open_model(const Arguments& arguments);
/// Likewise, where a short form takes its open sizes from `widths`.
[[nodiscard]] Model open_model(const Arguments& arguments, Widths widths, const formats::ChooseShard& choose);

/// A model and data that fit each other. The model has learnt the data's columns.
struct Setup {
  Model model;
  DataFile data;
};

/// With INPUTS in place of DATA, or for an unsupervised network, the targets are not read. The model has the
/// parameters of the chosen instances only.
[[nodiscard]] Setup open_setup(const Arguments& arguments, const formats::ChooseShard& choose = formats::all_instances);
/// Chooses this rank's.
[[nodiscard]] formats::Shard own_instances(std::size_t instances, std::size_t best);

/// Whether any of its weights are given, and not left to be drawn.
[[nodiscard]] bool has_weights(const Model& model);

/// How many links it takes to send `rows` through every instance.
[[nodiscard]] double links_for(const Model& model, double rows);

/// All but the number of instances, which `load` takes from the model. Unless the job has enough `links` to repay the
/// start of a GPU, the device "auto" becomes the CPU.
[[nodiscard]] BatchOptions batch_options(const Arguments& arguments, double links);

}  // namespace fascicle::cli
