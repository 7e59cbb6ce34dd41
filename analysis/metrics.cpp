#include "fascicle/metrics.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/rows.hpp"
#include "analysis/score.hpp"
#include "fascicle/error.hpp"

namespace fascicle {

Metrics metrics(View outputs, View targets) {
  for (const View& array : {outputs, targets}) {
    if (array.memory != Memory::host || array.patches || array.shape.rank() > 2) {
      throw Error("metrics takes outputs and targets that are [rows, outputs] on the host");
    }
  }
  const std::size_t count = outputs.shape.count();
  const bool both_shaped = outputs.shape.rank() == 2 && targets.shape.rank() == 2;
  if (count != targets.shape.count() || (both_shaped && outputs.shape != targets.shape)) {
    throw Error(fmt::format("the outputs are [{}, {}], but the targets are [{}, {}]", outputs.shape[0],
                            outputs.shape[1], targets.shape[0], targets.shape[1]));
  }
  if (count == 0) throw Error("there are no samples");
  const std::size_t width = std::max(outputs.shape[1], targets.shape[1]);
  analysis::Score score(width);
  analysis::TrivialPredictor trivial(width);
  score.add({outputs.data, count}, {targets.data, count});
  trivial.add({}, {targets.data, count});
  return score.metrics(trivial);
}

Metrics metrics(Batch& batch, const Data& data, const std::vector<std::size_t>& latest) {
  const Network& network = batch.network();
  analysis::Score score(network);
  analysis::check_samples(network, data);
  if (!latest.empty() && (network.unsupervised || latest.size() != data.widths.outputs ||
                          std::ranges::max(latest) >= data.widths.inputs)) {
    throw Error("latest must name an input for each target");
  }
  analysis::TrivialPredictor trivial(network, {.widths = data.widths, .columns = network.columns, .latest = latest});
  batch.reset();
  const std::vector<float> outputs = batch.predict(data.input_view());

  // Patches become plain rows, which can be far larger than their images.
  constexpr std::size_t rows_at_once = 4096;
  const std::size_t width = network.output_count();
  for (std::size_t first = 0; first < data.rows(); first += rows_at_once) {
    const Data some = analysis::some_rows(data, first, std::min(rows_at_once, data.rows() - first));
    score.add(std::span(outputs).subspan(first * width, some.rows() * width),
              network.unsupervised ? some.inputs : some.targets);
    trivial.add(some.inputs, some.targets);
  }
  return score.metrics(trivial);
}

}  // namespace fascicle
