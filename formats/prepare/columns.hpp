#pragma once

#include <cstddef>
#include <vector>

#include "fascicle/data.hpp"
#include "formats/data/table.hpp"

namespace fascicle::formats {

/// Which columns of a table are what.
struct Selection {
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> targets;
  bool classes = false;  ///< the one target column names a class
  Columns columns;       ///< the model's, brought up to date
};

/// The table must stand at its first row. Throws if the inputs do not fit the model.
[[nodiscard]] Selection select_columns(Table& table, const DataOptions& options);

}  // namespace fascicle::formats
