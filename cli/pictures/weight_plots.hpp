// Pictures of what a network has learnt. Every network here has its weights.
#pragma once

#include "cli/pictures/image_grid.hpp"
#include "cli/report.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

/// How to draw a row of inputs: as the patch or the image that it is, or else as a rectangle that is nearly square.
[[nodiscard]] PictureShape input_shape(const Network& network, const DataInfo& info);

/// kernels1, kernels2 and so on, for each convolution.
void draw_kernels(const Report& report, const Network& network);

/// Whichever suit it: kernels, filters, reconstructions, recalled patterns or its map.
void draw_weight_plots(const Report& report, const Network& network, const DataInfo& info, const Data& data,
                       const BatchOptions& options);

}  // namespace fascicle::cli
