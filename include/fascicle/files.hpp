#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fascicle/batch.hpp"
#include "fascicle/network.hpp"
#include "fascicle/topologies.hpp"
#include "fascicle/train.hpp"

namespace fascicle {

/// What a model file holds.
struct Model {
  Network network;
  std::vector<float> parameters{};  ///< [instances, parameters]; empty if there is only what `network` has
  std::size_t instances = 1;
  std::size_t best = 0;
  std::optional<TrainerState> training{};      ///< only in a checkpoint
  std::map<std::string, std::string> notes{};  ///< the writer's own; only safetensors keeps them

  // What a `.ann` file says of its training.
  std::optional<TrainOptions> options{};
  std::filesystem::path train_file{};
  std::filesystem::path test_file{};

  std::vector<std::string> remarks{};  ///< what the user should know of how it was read

  // What `fit` adds. Only safetensors keeps them.
  bool ensemble = false;           ///< its answer is the mean of its instances, and not that of the best
  std::vector<float> residuals{};  ///< [outputs, count]: sizes of its out-of-fold errors, in ascending order
};

/// The numbers in a row of inputs and in a row of outputs; 0 where not known.
struct Widths {
  std::size_t inputs = 0;
  std::size_t outputs = 0;
};

struct ModelOptions {
  LayerOptions layers{};                     ///< for a short form or a `.layers` file
  std::function<Widths(Widths)> complete{};  ///< supplies the sizes that a short form leaves open with `_`
  bool tied = false;                         ///< for the short form of an autoencoder
  std::size_t resolution = 0;                ///< a fuzzy output's sample points; 0 for the usual number
  bool matlab = false;  ///< a fuzzy system takes MATLAB's sample points, and the mid-range if no rule fires
};

/// Reads a file (`.json`, `.safetensors`, `.onnx`, `.net`, `.ann`, `.layers`, `.fis`, each also gzipped)
/// or a short form such as "mlp:2,4,1".
[[nodiscard]] Model read_model(const std::string& model, const ModelOptions& options = {});

/// Writes the format that the extension names (`.safetensors`, `.json`, `.onnx`, `.net`, `.ann`, `.c`), whole or not at
/// all. Returns a sentence on each thing that this format leaves out.
std::vector<std::string> write_model(const std::filesystem::path& file, const Model& model);

/// One network that gives the mean of the outputs of the model's instances, less those that diverged. It has them side
/// by side, so a format that holds one instance can hold an ensemble. The model must have its `parameters`.
[[nodiscard]] Network mean_network(const Model& model);

/// A batch of the model's instances. If `options` asks for another number of them, all start from the best one.
[[nodiscard]] Batch load(Model model, BatchOptions options = {});
[[nodiscard]] Batch load(const std::string& model, const BatchOptions& options = {});

/// Reads a parameter file of `Name:value` lines. With no `trainer`, it is the one whose settings the file gives.
[[nodiscard]] TrainOptions read_train_options(const std::filesystem::path& file, const std::string& trainer = {});

/// Adds the faults of a file of `stuck`, `remove` and `add` lines to the model's network.
void read_faults(const std::filesystem::path& file, Model& model);

}  // namespace fascicle
