#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gpu/cost_model.hpp"
#include "gpu/placement.hpp"

namespace fascicle::gpu {

/// Whether a step of a tiled fused kernel is a tile product.
inline bool is_tile_product(const engine::Contraction& step) {
  return step.op == engine::CONTRACT_SUM && is_dense(step.links) && step.links.sources > 0;
}

/// Whether dense products are at least half of a pass's work, and it has no convolution or pooling.
bool suits_tile_products(const engine::Pass& pass);

/// The layout of a fused kernel that stands on the tile product (gpu/kernels/tiled_steps.h), and what it costs.
class TiledKernel {
 public:
  /// A dense matrix of weights. In shared memory its rows are padded, so that the tile product reads them 16 bytes at
  /// a time and with no bank conflicts.
  struct Matrix {
    int position;
    int rows;
    int length;  ///< of a row
    int pitch;   ///< between padded rows
    int lead;    ///< floats of padding ahead of it, which align it
  };

  /// A weight gradient, whose sums stay in the registers of the warps through an update.
  struct Gradient {
    engine::LinkBlock links;  ///< with its positions in shared memory, and transposed if that tiles better
    WarpTile tile;
    int first_warp;
    int rounds;     ///< tiles for each warp
    int first_sum;  ///< among a thread's
  };

  TiledKernel(const engine::Pass& pass, const engine::PassArgs& args, const engine::Placement& placement,
              const CostModel& model);

  /// The same block with its weights where the kernel reads them.
  [[nodiscard]] engine::LinkBlock placed(engine::LinkBlock links) const;
  [[nodiscard]] int placed(int position) const;
  /// The largest power of two, up to 8, that divides the position of each row of a placed block.
  [[nodiscard]] int alignment(const engine::LinkBlock& links) const;
  /// Whether one tile of samples is all that a large network's streamed weights are read for.
  [[nodiscard]] bool reads_weights_once() const;
  /// Whether its float32 products are bound by latency, which is longer for three TF32 products than for FMAs.
  [[nodiscard]] bool prefers_fma() const;
  [[nodiscard]] WarpTile tile_for(const engine::LinkBlock& links) const;

  /// The time for all of the pass's sequences.
  [[nodiscard]] double clocks() const;

  std::vector<Matrix> matrices;  ///< by position; none if the weights stay in global memory
  std::vector<Gradient> gradients;
  int gradient_sums = 0;  ///< of each thread
  int vector_floats = 0;  ///< of the weights in shared memory
  SharedMemory memory{};
  int registers = 0;  ///< that a thread needs

 private:
  void pad_matrices();
  void add_gradient(const engine::LinkBlock& links, int& next_warp);
  /// A product of `rows` x `columns` sums of so many terms, shared among the warps.
  [[nodiscard]] BlockCost product_cost(WarpTile tile, int rows, int columns, int terms, bool has_epilogue) const;
  [[nodiscard]] BlockCost layer_cost(WarpTile tile, const engine::LinkBlock& links) const;
  [[nodiscard]] BlockCost gradient_cost(WarpTile tile, const engine::LinkBlock& links) const;
  [[nodiscard]] bool may_be_thin(int columns) const;
  [[nodiscard]] BlockCost cost_of(const engine::Steps& steps) const;
  [[nodiscard]] bool streams() const { return placement_.weight_space == engine::MemorySpace::global; }

  const engine::Pass& pass_;
  const engine::PassArgs& args_;
  engine::Placement placement_;
  const CostModel& model_;
  int warps_;
};

/// A placement and its time, as the cost model has it.
struct ScoredPlacement {
  engine::Placement placement;
  double clocks;
};

/// All tiled fused kernels that can run this pass with lanes across samples, the fastest first.
std::vector<ScoredPlacement> tiled_candidates(const engine::Pass& pass, const engine::PassArgs& args,
                                              const engine::ScheduleRequest& requested, const CostModel& model);

}  // namespace fascicle::gpu
