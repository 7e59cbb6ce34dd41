// The fused schedule: one launch of one generated kernel.

#include <algorithm>

#include "gpu/schedules.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;

using Tile = std::array<int, TILE_WORDS>;

/// A tile takes every fourth part of a side, so that neighbouring threads read neighbouring slots, in different banks.
void add_dense_tiles(const Block& block, std::vector<int>& words) {
  const int down = divide_up(block.targets, 4);
  const int across = divide_up(block.sources, 4);
  for (int number = 0; number < down * across; ++number) {
    Tile tile{};
    for (int i = 0; i < 16; ++i) {
      const int t = number / across + i / 4 * down;
      const int k = number % across + i % 4 * across;
      tile[i / 4] = block.target + std::min(t, block.targets - 1);
      tile[4 + i % 4] = block.source + std::min(k, block.sources - 1);
      tile[8 + i] = t < block.targets && k < block.sources
                        ? block.weight + t * block.target_stride + k * block.source_stride
                        : none;
    }
    words.insert(words.end(), tile.begin(), tile.end());
  }
}

void add_listed_tiles(const Block& block, const Tables& tables, std::vector<int>& words) {
  for (int t = 0; t < block.targets; ++t) {
    const int end = tables.first_link(block, t + 1);
    for (int first = tables.first_link(block, t); first < end; first += 4) {
      Tile tile{};
      tile.fill(none);
      for (int k = 0; k < 4; ++k) {
        tile[k] = block.target + t;
        tile[4 + k] = tables.source_of(block, std::min(first + k, end - 1));
        if (first + k < end) tile[8 + k] = tables.weight_of(block, first + k);
      }
      words.insert(words.end(), tile.begin(), tile.end());
    }
  }
}

}  // namespace

Task fused_task(Backend& backend, const Sweep& sweep, const Place& place) {
  const Pass& pass = *sweep.pass;
  const Placement& placement = sweep.placement;
  std::vector<int> words = pass.tables.words();
  for (const Block& block : pass.outer) {
    if (placement.lanes != Lanes::samples) break;
    is_dense(block) ? add_dense_tiles(block, words) : add_listed_tiles(block, pass.tables, words);
  }
  const Grid grid{{placement.tiles(sweep.job.weights) * sweep.job.slices, 1, 1}, placement.columns * placement.team};
  const Kernel kernel = backend.fused(generate(sweep), local_memory(pass, sweep.job, placement).floats * sizeof(float));
  return {[=, &backend, job = sweep.job, operands = sweep.operands,
           tables = upload_table(backend, words)](const Call& call) {
            backend.launch(kernel, grid, job_for(job, call), place, Arrays(operands, call, tables.get()));
          },
          place.signals};
}

}  // namespace fascicle::gpu
