// Reads and writes a model whose instances are too many for one process. Such a Model counts them all, in `instances`,
// `best` and its faults, but its parameters and its trainer's arrays have the rows of a share only.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fascicle/files.hpp"
#include "formats/io/output_file.hpp"

namespace fascicle::formats {

/// Neighbouring instances.
struct Shard {
  std::size_t first = 0;
  std::size_t count = 0;
};

using ChooseShard = std::function<Shard(std::size_t instances, std::size_t best)>;
inline Shard all_instances(std::size_t instances, std::size_t /*best*/) { return {0, instances}; }
inline Shard best_instance(std::size_t /*instances*/, std::size_t best) { return {best, 1}; }

/// A trainer's array with such a name has no row for each instance, and is never cut.
inline constexpr std::string_view uncut_prefix = "report.";

/// As read_model. Only a `.safetensors` file has rows, so `choose` is called for no other.
[[nodiscard]] Model read_shard(const std::string& model, const ModelOptions& options, const ChooseShard& choose);

/// Whether the file's Model::ensemble is set. It reads only the header.
[[nodiscard]] bool holds_ensemble(const std::string& model);

/// What write_model says of a format that holds one instance.
[[nodiscard]] std::string holds_only_best(const std::string& file, std::size_t instances);

/// Those that are cut into shares, in the file's order.
[[nodiscard]] std::vector<std::span<const float>> cut_arrays(const Model& model);

using WritePiece = std::function<void(std::span<const float>)>;
/// Gets this process's share of an array, and must pass that array of all the instances to `write`, in order.
using GatherShares = std::function<void(std::span<const float> share, const WritePiece& write)>;

/// Writes as `.safetensors` a model that has `held` rows. It calls `gather` for each of the cut arrays in turn.
void write_shards(OutputFile& file, const Model& model, std::size_t held, const GatherShares& gather);

}  // namespace fascicle::formats
