#pragma once

// Tiles a convolution for the kernel of gpu/kernels/convolution.h, and writes that kernel's source.

#include <cstdint>
#include <string>
#include <vector>

#include "gpu/backend.hpp"
#include "gpu/cost_model.hpp"

namespace fascicle::gpu {

/// A convolution step of the groups schedule.
struct Convolution {
  Contraction contraction;
  ConvGeometry geometry;
  Contraction pool;      ///< as in LayerProduct; all zeros if there is none
  bool stores_unpooled;  ///< the convolution's own targets
  bool shares_sources;   ///< among all instances
  bool bf16;
  engine::Layout weights;
  int samples;
};

class DirectConvolution {
 public:
  /// All tilings that fit the device, the fastest first for so many instances. There are none for a transposed
  /// convolution with a stride.
  static std::vector<DirectConvolution> candidates(const Convolution& step, std::int64_t units, const CostModel& model);

  [[nodiscard]] Grid grid(std::int64_t units) const;
  /// The kernel takes the PassArgs, the LaunchInfo, the number of units and the Arrays.
  [[nodiscard]] std::string text() const;

  ConvolutionTiling tiling;
  std::int64_t shared_floats = 0;
  double clocks = 0;

 private:
  DirectConvolution(const Convolution& step, const ConvolutionTiling& wanted, std::int64_t units,
                    const CostModel& model);

  Convolution step_;
  int blocks_per_sm_ = 0;
};

}  // namespace fascicle::gpu
