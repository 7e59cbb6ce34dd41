// The fused schedule: one launch of one generated kernel.

#include <algorithm>
#include <map>

#include "gpu/placement.hpp"
#include "gpu/schedules.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;

/// Appends the weight gradient's tiles to the tables, in the layout given at TILE_WORDS in gpu/kernels/fused.h.
class Tiler {
 public:
  Tiler(const Pass& pass, const Tuning& tuning, std::vector<int>& words)
      : across_(weight_grad_tiles(pass, tuning).across), words_(words) {
    std::map<std::pair<int, int>, std::vector<Source>> dense;
    for (const LinkBlock& links : pass.weight_grads) {
      for (int k = 0; is_dense(links) && k < links.sources; ++k) {
        dense[{links.target, links.targets}].push_back(
            {links.source + k, links.weight + k * links.source_stride, links.target_stride});
      }
      for (int t = 0; is_sparse(links) && t < links.targets; ++t) {
        std::vector<Source> own;
        for (int j = pass.tables.first_link(links, t); j < pass.tables.first_link(links, t + 1); ++j) {
          own.push_back({pass.tables.source_of(links, j), pass.tables.weight_of(links, j), 0});
        }
        add(links.target + t, 1, own);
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

  /// A tile takes slots at a stride, so neighbouring threads read neighbouring slots, which are in different banks.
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

Task fused_task(Backend& backend, const PassOp& pass_op, const LaunchInfo& launch_info) {
  const Pass& pass = *pass_op.pass;
  const Placement& placement = pass_op.placement;
  std::vector<int> words = pass.tables.words();
  if (placement.lanes == Lanes::samples && !placement.tiled) const Tiler tiler(pass, backend.tuning(), words);
  const Grid grid{
      {placement.units_per_slice(pass_op.args.weights) * pass_op.args.slices * placement.cluster_size, 1, 1},
      placement.columns * placement.threads_per_column};
  const FusedText fused = generate(pass_op, CostModel(backend.info(), backend.tuning()));
  const Kernel kernel = backend.fused(fused.text, fused.shared_floats * sizeof(float));
  return {[=, &backend, args = pass_op.args, operands = pass_op.operands,
           tables = upload_table(backend, words)](const Call& call) {
            backend.launch(kernel, grid, args_for_call(args, call), launch_info, Arrays(operands, call, tables.get()));
          },
          launch_info.slots};
}

}  // namespace fascicle::gpu
