#pragma once

#include <cstddef>

#include "cli/arguments.hpp"
#include "fascicle/data.hpp"

namespace fascicle::cli {

/// A command's data. It passes on the reader's remarks as they arise, the last of them after the last row.
class DataFile {
 public:
  DataFile(Arguments arguments, DataReader reader, const Network& network);

  [[nodiscard]] const DataInfo& info() const { return reader_.info(); }
  [[nodiscard]] Data read(std::size_t most = all_samples);

 private:
  void note_new_remarks();

  Arguments arguments_;
  DataReader reader_;
  std::size_t noted_ = 0;
  bool expects_bytes_;  ///< the data is images, and the model learnt from values well above 1
};

}  // namespace fascicle::cli
