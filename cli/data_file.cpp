#include "cli/data_file.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cli/output.hpp"

namespace fascicle::cli {
namespace {

// The centre of an input's scaling lies within its training values.
bool saw_large_inputs(const Network& network) {
  return std::ranges::any_of(network.input_scaling, [](const Scale& scale) {
    return (scale.log ? std::expm1(scale.centre) : scale.centre) > 2;
  });
}

}  // namespace

DataFile::DataFile(Arguments arguments, DataReader reader, const Network& network)
    : arguments_(std::move(arguments)),
      reader_(std::move(reader)),
      expects_bytes_(info().image && saw_large_inputs(network)) {
  note_new_remarks();
}

Data DataFile::read(std::size_t most) {
  Data data = reader_.read(most);
  note_new_remarks();
  if (std::exchange(expects_bytes_, false) &&
      std::ranges::all_of(data.inputs, [](float value) { return value <= 1; })) {
    warn(
        "an image's pixels are read in the range 0 to 1, but the model was trained on a wider range, such as 0 to 255, "
        "so its outputs will be wrong; divide the training table by 255, or give the pixels as a table");
  }
  return data;
}

void DataFile::note_new_remarks() {
  for (; noted_ < info().remarks.size(); ++noted_) note(arguments_, info().remarks[noted_]);
}

}  // namespace fascicle::cli
