// The groups schedule: the host walks the loops of one update, and launches each step alone.

#include <algorithm>
#include <bit>
#include <cstring>

#include "gpu/schedules.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;
using Count = std::int64_t;

constexpr Count most_groups = 65535;  // along axes 1 and 2

int floor_two(Count value, int most) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp<Count>(value, 1, most))));
}

/// What stays the same for all launches of a sweep.
struct Shared {
  Shared(Backend& backend, const Sweep& sweep, const Place& place) : backend(backend), sweep(sweep), place(place) {
    const Layout& weights = sweep.job.weights;
    units =
        Count{sweep.placement.lanes == Lanes::instances ? tile_count(weights) : weights.instances} * sweep.job.slices;
    const auto room = static_cast<Count>(gpu_workspace - std::min<Wide>(place.signals, gpu_workspace / 2));
    units_at_once = std::clamp<Count>(room / (Count{place.slots} * place.columns), 1, units);

    std::vector<int> words = sweep.pass->tables.words();
    small_blocks.first = static_cast<int>(words.size());
    for (const Block& block : sweep.pass->outer) {
      if (is_product(block)) continue;
      const auto block_words = std::bit_cast<std::array<int, sizeof block / sizeof(int)>>(block);
      words.insert(words.end(), block_words.begin(), block_words.end());
      ++small_blocks.count;
      most_small_links = std::max<Count>(most_small_links, sweep.pass->tables.link_count(block));
    }
    tables = backend.upload_table(words);
  }

  [[nodiscard]] bool is_product(const Block& block) const {
    return sweep.placement.lanes == Lanes::samples && sweep.job.weights.interleave == 1 && is_dense(block) &&
           std::min(block.targets, block.sources) >= 8 && Count{block.targets} * block.sources >= 1024;
  }

  Backend& backend;
  Sweep sweep;
  Place place;
  Count units = 0;
  Count units_at_once = 0;  // that the scratch holds
  Blocks small_blocks{};    // of the gradient: those that are no matrix products
  Count most_small_links = 0;
  Buffer tables;
  Kernel move = backend.builtin("move_kernel");
  Kernel compare = backend.builtin("compare_kernel");
  Kernel softmax = backend.builtin("softmax_kernel");
  Kernel share = backend.builtin("share_kernel");
  Kernel listed = backend.builtin("listed_kernel");
  Kernel dense_columns = backend.builtin("dense_columns_kernel");
  Kernel dense_neurons = backend.builtin("dense_neurons_kernel");
  Kernel outer = backend.builtin("outer_kernel");
  Kernel outer_samples = backend.builtin("outer_samples_kernel");
  Kernel tally = backend.builtin("tally_kernel");
  Kernel clear = backend.builtin("clear_kernel");
};

class Update {
 public:
  Update(const Shared& shared, const Call& call)
      : shared_(shared),
        backend_(shared.backend),
        pass_(*shared.sweep.pass),
        lanes_(shared.sweep.placement.lanes),
        job_(job_for(shared.sweep.job, call)),
        place_(shared.place),
        scratch_(call.scratch),
        arrays_(shared.sweep.operands, call, shared.tables.get()) {}

  void run() {
    if (place_.histories > place_.gradients) {  // the gaps between blocks are added up too, and no step writes them
      const Wide count = place_.histories - place_.gradients;
      backend_.launch(shared_.clear, {{static_cast<Count>(divide_up<Wide>(count, 256)), 1, 1}, 256}, scratch_,
                      place_.gradients, count);
    }
    for (Count first = 0; first < shared_.units; first += units_) {
      units_ = std::min(shared_.units_at_once, shared_.units - first);
      place_.first_unit = static_cast<int>(first);
      place_.sequence = place_.adds = 0;
      if (job_.first == shared_.sweep.job.first || pass_.tally != TALLY_NOTHING) take(pass_.prepare);
      for (; place_.sequence < std::min(job_.slice, job_.end - job_.first);
           place_.sequence += shared_.sweep.placement.turn()) {
        take_turn();
      }
      if (pass_.tally == TALLY_NOTHING) continue;
      launch(shared_.tally, {{units_, 1, 1}, backend_.threads_for(Count{job_.outputs} * place_.columns)},
             pass_.tallies);
    }
  }

  void operator()(const Move& move) { launch(shared_.move, grid_for(move.count, 8), move); }
  void operator()(const Compare& compare) { launch(shared_.compare, grid_for(compare.count), compare); }
  void operator()(const Softmax& softmax) { launch(shared_.softmax, grid_for(1), softmax); }
  void operator()(const Share& share) { launch(shared_.share, grid_for(share.block.targets), share); }

  void operator()(Fold fold) {
    Block& block = fold.block;
    if (shared_.is_product(block)) {
      backend_.multiply(
          {weights_of(block, job_.weights.shared == 0), slots_from(block.source), slots_from(block.target),
           static_cast<int>(units_), block.targets, place_.columns, block.sources, 1, fold.adds},
          shared_.sweep.operands.vectors[0], scratch_, scratch_);
      if (fold.ending == END_OPEN) return;
      block.sources = 0;  // what is left is the bias and the ending
      fold.adds = 1;
    }
    if (!is_dense(block)) return launch(shared_.listed, grid_for(block.targets), fold);
    if (lanes_ != Lanes::neurons) return launch(shared_.dense_columns, grid_for(divide_up(block.targets, 4), 4), fold);
    dense_neurons(fold);
  }

 private:
  template <typename... Values>
  void launch(const Kernel& kernel, const Grid& grid, const Values&... values) {
    backend_.launch(kernel, grid, job_, place_, values..., arrays_);
  }

  /// For `count` items in each column. Once the device is full, a thread takes up to `most_each` of them.
  [[nodiscard]] Grid grid_for(Count count, Count most_each = 1) const {
    const int width = lanes_ == Lanes::neurons ? 1 : 32;
    const int threads = backend_.threads_for(count * width);
    const Count across = units_ * (place_.columns / width);
    const Count along = divide_up<Count>(count * width, threads);
    const Count each = std::clamp<Count>(across * along / (Count{backend_.info().units} * 16), 1, most_each);
    return {{across, std::clamp<Count>(divide_up(along, each), 1, most_groups), 1}, threads};
  }

  /// A few loads for each thread, and fewer while that leaves the device idle: latency is all that a small block costs.
  void dense_neurons(const Fold& fold) {
    const Block& block = fold.block;
    const bool along = block.source_stride == 1;
    const int width = load_width(block, job_.weights);
    const Count loads = block.sources / width;
    const int most_threads = backend_.threads_for(1024, 1024);
    const int most_split = along ? most_threads : most_threads / floor_two(2 * block.targets - 1, 32);
    int split = floor_two(loads / (along ? 4 : 16), most_split);
    while (split * 2 <= std::min<Count>({loads, most_split, 32}) &&
           units_ * block.targets * split < Count{backend_.info().units} * 512) {
      split *= 2;
    }
    const int least_threads = along ? split : split * (most_threads / most_split);
    const int threads = std::max(backend_.threads_for(Count{block.targets} * split), least_threads);
    const Count groups = std::min<Count>(divide_up(block.targets, threads / split), most_groups);

    launch(shared_.dense_neurons, {{units_, groups, 1}, threads}, fold, Spread{split, width, none});
  }

  [[nodiscard]] Matrices slots_from(int slot) const {
    return {place_.signals + Wide{1} * slot * place_.columns, Wide{1} * place_.slots * place_.columns, place_.columns,
            1};
  }

  [[nodiscard]] Matrices weights_of(const Block& block, bool own) const {
    const Wide each = own ? job_.weights.length : 0;
    return {place_.first_unit * each + block.weight, each, block.target_stride, block.source_stride};
  }

  void outer() {
    for (const Block& block : pass_.outer) {
      if (!shared_.is_product(block)) continue;
      Matrices sources = slots_from(block.source);
      std::swap(sources.down, sources.across);
      const float scale = 1.0F / static_cast<float>(rows_between(job_, job_.first, job_.end));
      backend_.multiply({slots_from(block.target), sources, weights_of(block, true), static_cast<int>(units_),
                         block.targets, block.sources, place_.columns, scale, place_.adds},
                        scratch_, scratch_, shared_.sweep.operands.vectors[1]);
    }
    for (Count done = 0; done < shared_.small_blocks.count; done += most_groups) {
      const Count count = std::min(most_groups, shared_.small_blocks.count - done);
      const Blocks blocks{shared_.small_blocks.first + static_cast<int>(done * sizeof(Block) / sizeof(int)),
                          static_cast<int>(count)};
      // Small blocks get as many work-groups as the largest, so these are few, and loop.
      const Count most_along = divide_up<Count>(Count{backend_.info().units} * 8, units_);
      if (lanes_ == Lanes::samples) {
        const int threads = backend_.threads_for(256);
        const int parts = floor_two(std::max(place_.columns / 16, 8), threads);
        const Count along = std::min(divide_up<Count>(shared_.most_small_links, threads / parts), most_along);
        launch(shared_.outer_samples, {{units_, along, count}, threads}, blocks, parts);
      } else {
        const Grid grid = grid_for(divide_up<Count>(shared_.most_small_links, 4));
        launch(shared_.outer, {{units_, std::min(grid.groups[1], most_along), count}, grid.threads}, blocks);
      }
    }
    place_.adds = 1;
  }

  void take(const Steps& steps) {
    for (const Step& step : steps) std::visit(*this, step);
  }

  void take_turn() {
    place_.time = 0;
    take(pass_.start);
    for (int time = 0; time < job_.length; ++time) {
      place_.time = time;
      take(pass_.forward);
    }
    take(pass_.finish);
    for (int time = job_.length; time-- > 0 && !pass_.backward.empty();) {
      place_.time = time;
      take(pass_.backward);
      outer();
    }
  }

  const Shared& shared_;
  Backend& backend_;
  const Pass& pass_;
  Lanes lanes_;
  Job job_;
  Place place_;
  Address scratch_;
  Arrays arrays_;
  Count units_ = 0;  // in the scratch now
};

}  // namespace

Task groups_task(Backend& backend, const Sweep& sweep, const Place& place) {
  const auto shared = std::make_shared<const Shared>(backend, sweep, place);
  return {[shared](const Call& call) { Update(*shared, call).run(); },
          place.signals + shared->units_at_once * place.slots * place.columns};
}

}  // namespace fascicle::gpu
