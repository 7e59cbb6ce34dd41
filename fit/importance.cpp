#include "fit/importance.hpp"

#include <algorithm>

#include "engine/runtime/rng.hpp"

namespace fascicle::fitting {

std::vector<float> column_importance(Batch& members, const HeldOut& held_out) {
  const RowList& rows = held_out.rows();
  const std::size_t width = held_out.data.widths.inputs;
  const float* const table = held_out.data.inputs.data();
  const std::vector<int> donors =
      engine::Rng(members.options().seed, engine::STREAM_ORDER, 0).order(static_cast<int>(rows.size()));
  const auto loss_with_shuffled = [&](std::size_t first, std::size_t count) {
    return held_out.loss(mean_of(held_out.predict(members, [&](std::size_t index, std::span<float> inputs) {
      std::copy_n(table + rows[index] * width, width, inputs.begin());
      std::copy_n(table + rows[donors[index]] * width + first, count, &inputs[first]);
    })));
  };
  const double intact = loss_with_shuffled(0, 0);
  std::vector<float> rises;
  for (std::size_t first = 0; const Encoding& column : members.network().columns.encodings) {
    rises.push_back(static_cast<float>(loss_with_shuffled(first, column.width()) - intact));
    first += column.width();
  }
  return rises;
}

}  // namespace fascicle::fitting
