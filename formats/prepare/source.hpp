#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>

#include "fascicle/data.hpp"
#include "formats/data/table.hpp"
#include "formats/io/input_file.hpp"

namespace fascicle::formats {

/// What a DataReader draws its samples from.
class Source {
 public:
  virtual ~Source() = default;
  [[nodiscard]] virtual Data read(std::size_t most) = 0;

  DataInfo info;
};

[[nodiscard]] std::unique_ptr<Source> table_source(std::unique_ptr<Table> table, const DataOptions& options);
[[nodiscard]] std::unique_ptr<Source> open_idx(const std::filesystem::path& path, const DataOptions& options);
[[nodiscard]] std::unique_ptr<Source> open_image(const std::filesystem::path& path, const DataOptions& options);

/// For IDX and images: throws on an option that only a table takes, on missing targets and on an even patch.
void check_image_options(const InputFile& file, const DataOptions& options);
/// Each pixel's neighbourhood, if the options ask for that.
[[nodiscard]] std::optional<Patches> neighbourhoods(const DataOptions& options, Extent grid, std::size_t channels);
/// How many lots of `size` samples it takes to have `most`.
[[nodiscard]] inline std::size_t lots_for(std::size_t most, std::size_t size) {
  return most / size + (most % size > 0 ? 1 : 0);
}

}  // namespace fascicle::formats
