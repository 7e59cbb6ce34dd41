#include "studies/digit_reconstruction.hpp"

#include <algorithm>

namespace fascicle::studies {
namespace {

/// Gives each value of the maps the mean of its copies in the rows of `patches`, whose stride is 1.
std::vector<float> overlaid(const std::vector<float>& patches, const Patches& form, std::size_t values) {
  const auto [rows, columns] = form.grid;
  const auto& [size, stride, padding] = form.window;
  const Extent places = form.window.places(form.grid);
  std::vector<float> sums(values);
  std::vector<float> copies(values);
  for (std::size_t cell = 0; cell * form.channels < patches.size(); ++cell) {
    const std::size_t within = cell % (size[0] * size[1]);
    const std::size_t place = cell / (size[0] * size[1]);
    // In the padding these wrap round to large numbers.
    const std::size_t row = place / places[1] % places[0] + within / size[1] - padding[0];
    const std::size_t column = place % places[1] + within % size[1] - padding[1];
    if (row >= rows || column >= columns) continue;
    const std::size_t pixel = (place / (places[0] * places[1]) * rows + row) * columns + column;
    for (std::size_t k = 0; k < form.channels; ++k) {
      sums[pixel * form.channels + k] += patches[cell * form.channels + k];
      ++copies[pixel * form.channels + k];
    }
  }
  std::ranges::transform(sums, copies, sums.begin(), std::divides());
  return sums;
}

}  // namespace

DigitsResult::Reconstruction reconstruction_by(const Pretrained& learnt, const Batch& body, View images) {
  const BatchOptions placement{.device = body.options().device, .threads = body.options().threads};
  Network prefix = body.network().with_parameters(body.parameters(0));
  const Links& convolution = prefix.links[learnt.entry];
  const Neurons& source = prefix.group(convolution.from);
  const Patches form{source.grid, source.channels(), *convolution.window};
  prefix.outputs = {source.name};
  const std::vector<float> maps = Batch(prefix, placement).run(images);
  const std::span<const float> own = std::span(learnt.parameters).first(learnt.autoencoder.parameter_count());
  Batch coder(learnt.autoencoder.with_parameters({own.begin(), own.end()}), placement);
  const bool takes_maps = learnt.autoencoder.links[0].window.has_value();
  return {{form.grid[0], form.grid[1], form.channels},
          maps,
          takes_maps ? coder.run(maps) : overlaid(coder.run(patches_of(maps, form)), form, maps.size())};
}

}  // namespace fascicle::studies
