// The fused schedule: one launch of one generated kernel.

#include <algorithm>
#include <map>

#include "gpu/placement.hpp"
#include "gpu/schedules.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;

/// Appends the tiles of the gradient, as TILE_WORDS describes them.
class Tiler {
 public:
  Tiler(const Pass& pass, const Tuning& tuning, std::vector<int>& words)
      : across_(outer_tiles(pass, tuning).across), words_(words) {
    std::map<std::pair<int, int>, std::vector<Source>> dense;
    for (const Block& block : pass.outer) {
      for (int k = 0; is_dense(block) && k < block.sources; ++k) {
        dense[{block.target, block.targets}].push_back(
            {block.source + k, block.weight + k * block.source_stride, block.target_stride});
      }
      for (int t = 0; is_listed(block) && t < block.targets; ++t) {
        std::vector<Source> own;
        for (int j = pass.tables.first_link(block, t); j < pass.tables.first_link(block, t + 1); ++j) {
          own.push_back({pass.tables.source_of(block, j), pass.tables.weight_of(block, j), 0});
        }
        add(block.target + t, 1, own);
      }
    }
    for (const auto& [targets, sources] : dense) add(targets.first, targets.second, sources);
  }

 private:
  struct Source {
    int slot;
    int weight;  // of its link to the first target
    int stride;
  };

  /// A tile's slots lie evenly apart, so that neighbouring threads read neighbouring slots, in different banks.
  void add(int target, int targets, const std::vector<Source>& sources) {
    const auto count = static_cast<int>(sources.size());
    const int down = divide_up(targets, 4);
    const int along = divide_up(count, across_);
    for (int number = 0; number < down * along; ++number) {
      const auto t = [&](int i) { return number / along + i * down; };
      const auto k = [&](int i) { return number % along + i * along; };
      for (int i = 0; i < 4; ++i) words_.push_back(target + std::min(t(i), targets - 1));
      for (int i = 0; i < across_; ++i) words_.push_back(sources[std::min(k(i), count - 1)].slot);
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < across_; ++j) {
          words_.push_back(t(i) < targets && k(j) < count ? sources[k(j)].weight + t(i) * sources[k(j)].stride : none);
        }
      }
    }
  }

  int across_;
  std::vector<int>& words_;
};

}  // namespace

Task fused_task(Backend& backend, const Sweep& sweep, const Place& place) {
  const Pass& pass = *sweep.pass;
  const Placement& placement = sweep.placement;
  std::vector<int> words = pass.tables.words();
  if (placement.lanes == Lanes::samples) const Tiler tiler(pass, backend.tuning(), words);
  const Grid grid{{placement.tiles(sweep.job.weights) * sweep.job.slices * placement.crew, 1, 1},
                  placement.columns * placement.team};
  const Kernel kernel =
      backend.fused(generate(sweep, backend.tuning()), local_memory(pass, sweep.job, placement).floats * sizeof(float));
  return {[=, &backend, job = sweep.job, operands = sweep.operands,
           tables = upload_table(backend, words)](const Call& call) {
            backend.launch(kernel, grid, job_for(job, call), place, Arrays(operands, call, tables.get()));
          },
          place.signals};
}

}  // namespace fascicle::gpu
