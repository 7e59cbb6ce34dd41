// The groups schedule: the host walks the loops of one update, and launches each step alone.

#include <algorithm>
#include <bit>

#include "gpu/outer_plan.hpp"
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
    units = sweep.placement.tiles(sweep.job.weights) * sweep.job.slices;
    const auto room = static_cast<Count>(gpu_workspace - std::min<Wide>(place.signals, gpu_workspace / 2));
    units_at_once = std::clamp<Count>(room / (Count{place.slots} * place.columns), 1, units);

    std::vector<Block> outer = sweep.pass->outer;
    for (const Step& step : sweep.pass->backward) {
      const auto* const fold = std::get_if<Fold>(&step);
      if (fold == nullptr) continue;
      if (const int source = take_over_outer(sweep, *fold, outer); source != none) learns[fold] = source;
    }
    Tables words = sweep.pass->tables;
    for (const std::vector<Block>& round : engine::outer_rounds(outer)) {
      outer_rounds.emplace_back(backend, sweep, round, units_at_once, words);
      this->place.parts_each = std::max(this->place.parts_each, outer_rounds.back().parts);
    }
    this->place.parts = place.signals + units_at_once * place.slots * place.columns;
    tables = upload_table(backend, words.words());

    const auto product = [&](const Step& step) {
      const auto* const fold = std::get_if<Fold>(&step);
      return fold != nullptr && is_product(backend, sweep, fold->block, units_at_once);
    };
    if (std::ranges::any_of(sweep.pass->forward, product) || std::ranges::any_of(sweep.pass->backward, product))
      workspace = backend.allocate(library_workspace);
  }

  [[nodiscard]] std::size_t scratch() const { return place.parts + units_at_once * place.parts_each * SHEET * SHEET; }

  Backend& backend;
  Sweep sweep;
  Place place;
  Count units = 0;
  Count units_at_once = 0;  // that the scratch holds
  std::vector<OuterPlan> outer_rounds;
  std::map<const Fold*, int> learns;  // as in Spread
  Buffer tables;
  Buffer workspace;  // its own, as other sweeps may be on other streams
  Kernel move = backend.builtin("move_kernel");
  Kernel patches = backend.builtin("patches_kernel");
  Kernel change = backend.builtin("change_kernel");
  Kernel compare = backend.builtin("compare_kernel");
  Kernel softmax = backend.builtin("softmax_kernel");
  Kernel share = backend.builtin("share_kernel");
  Kernel relax = backend.builtin("relax_kernel");
  Kernel window = backend.builtin("window_kernel");
  Kernel any_fold = backend.builtin("any_fold_kernel");
  Kernel quad = backend.builtin("quad_kernel");
  Kernel wide_window = backend.builtin("wide_window_kernel");
  Kernel narrow_window = backend.builtin("narrow_window_kernel");
  Kernel wide_sum = backend.builtin("wide_sum_kernel");
  Kernel narrow_sum = backend.builtin("narrow_sum_kernel");
  Kernel wide_max_min = backend.builtin("wide_max_min_kernel");
  Kernel narrow_fold = backend.builtin("narrow_fold_kernel");
  Kernel sheet = backend.builtin("sheet_kernel");
  Kernel sheet_total = backend.builtin("sheet_total_kernel");
  Kernel listed = backend.builtin("listed_kernel");
  Kernel dense_columns = backend.builtin("dense_columns_kernel");
  Kernel dense_neurons = backend.builtin("dense_neurons_kernel");
  Kernel learning_neurons = backend.builtin("learning_neurons_kernel");
  Kernel distance_neurons = backend.builtin("distance_neurons_kernel");
  Kernel outer = backend.builtin(sweep.pass->has_windows() ? "any_outer_kernel" : "outer_kernel");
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

  void operator()(const Move& move) {
    launch(move.patches != none ? shared_.patches
           : changes(move)      ? shared_.change
                                : shared_.move,
           grid_for(move.count, 8), move);
  }
  void operator()(const Compare& compare) { launch(shared_.compare, grid_for(compare.count, 4), compare); }
  void operator()(const Softmax& softmax) { launch(shared_.softmax, grid_for(1), softmax); }
  void operator()(const Share& share) { launch(shared_.share, grid_for(share.block.targets), share); }

  void operator()(const Relax& relax) { launch(shared_.relax, grid_for(1), relax); }

  void operator()(const Fold& step) {
    if (lanes_ == Lanes::neurons && streams(step)) return dense_neurons(step);
    Fold fold = step;
    Block& block = fold.block;
    if (fold.fold == FOLD_SUM && is_product(backend_, shared_.sweep, block, shared_.units_at_once)) {
      backend_.multiply(
          {weights_of(block, job_.weights.shared == 0), slots_from(block.source), slots_from(block.target),
           static_cast<int>(units_), block.targets, place_.columns, block.sources, 1, fold.adds},
          shared_.sweep.operands.vectors[0], scratch_, scratch_, shared_.workspace.get());
      if (fold.ending == END_OPEN) return;
      block.sources = 0;  // what is left is the bias and the ending
      fold.adds = 1;
    }
    const bool large =
        is_windowed(block) || (is_dense(block) && block.sources >= 8 && pass_.tables.link_count(block) >= 256);
    if (lanes_ == Lanes::samples && large && !is_pool(fold) &&
        pass_.tables.sliding(block).channels <= most_groups * NARROW_PANEL)
      return panels(fold);
    if (is_windowed(block))
      return launch(
          shared_.window,
          grid_for(divide_up<int>(block.targets, std::min<int>(WINDOW_CHANNELS, pass_.tables.sliding(block).channels)),
                   4),
          fold);
    if (lanes_ == Lanes::samples && !is_pool(fold)) return quads(fold);
    if (fold.fold != FOLD_SUM) return launch(shared_.any_fold, grid_for(block.targets, 8), fold);
    if (is_listed(block)) return launch(shared_.listed, grid_for(block.targets), fold);
    launch(shared_.dense_columns, grid_for(divide_up(block.targets, 4), 4), fold);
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

  void quads(const Fold& fold) {
    const int threads = backend_.threads_for(256);
    const int width = floor_two(place_.columns / 4, std::min(threads, 64));
    const Count across = units_ * divide_up(place_.columns / 4, width);
    const Count along = divide_up(fold.block.targets, threads / width);
    const Count each = std::clamp<Count>(across * along / (Count{backend_.info().units} * 16), 1, 8);
    launch(shared_.quad, {{across, std::min(divide_up(along, each), most_groups), 1}, threads}, fold, width);
  }

  /// Wide tiles read the signals less often. Sums are split, and then tiles narrowed, until the device is full.
  void panels(const Fold& fold) {
    const Sliding s = pass_.tables.sliding(fold.block);
    const Count quads = Count{s.rows} * s.columns * place_.columns / 4;
    const auto groups = [&](int tile, int split) {
      return shared_.units_at_once * divide_up<Count>(quads, PANEL_THREADS / split) * divide_up(s.channels, tile);
    };
    const int most_split = floor_two(fold.block.sources / 8, PANEL_THREADS / 32);
    const bool max_min = fold.fold == FOLD_MAX + FOLD_CLIPS;
    const bool wide = (fold.fold == FOLD_SUM || max_min) && s.channels > 2 * NARROW_PANEL &&
                      (2 * groups(WIDE_PANEL, most_split) >= backend_.info().units);
    const int tile = wide ? WIDE_PANEL : NARROW_PANEL;
    int split = 1;
    while (split < most_split &&
           (groups(tile, split) * 4 < Count{7} * backend_.info().units || quads * split < PANEL_THREADS))
      split *= 2;
    const bool dense = is_dense(fold.block);
    const int bands = dense && wide ? floor_two(std::min(s.channels / tile, 8 / split), 4) : 1;
    const Kernel& kernel = !dense                  ? (wide ? shared_.wide_window : shared_.narrow_window)
                           : fold.fold == FOLD_SUM ? (wide ? shared_.wide_sum : shared_.narrow_sum)
                           : wide                  ? shared_.wide_max_min
                                                   : shared_.narrow_fold;
    launch(kernel,
           {{units_ * divide_up<Count>(quads, PANEL_THREADS / split / bands), divide_up(s.channels, tile * bands), 1},
            PANEL_THREADS},
           fold, s, split, bands);
  }

  /// A few loads for each thread, and fewer while that leaves the device idle: latency is all that a small block costs.
  void dense_neurons(const Fold& fold) {
    const Block& block = fold.block;
    const bool along = block.source_stride == 1;
    const int width = load_width(block, job_.weights);
    const Count loads = block.sources / width;
    const int most_threads = backend_.threads_for(1024, 1024);
    const int most_split = along ? most_threads : most_threads / floor_two(2 * block.targets - 1, 32);
    const bool crowded = units_ * block.targets * loads >= Count{backend_.info().units} * 4096;
    int split = floor_two(loads / (!along ? 16 : width == 4 && !crowded ? 4 : 8), most_split);
    while (split * 2 <= std::min<Count>({along ? loads : loads / 8, most_split, 32}) &&
           units_ * block.targets * split < Count{backend_.info().units} * 512) {
      split *= 2;
    }
    const int least_threads = along ? split : split * (most_threads / most_split);
    const int threads = std::max(backend_.threads_for(Count{block.targets} * split), least_threads);
    const int count = round_up(divide_up<int>(block.targets, most_groups), threads / split);

    const auto learns = shared_.learns.find(&fold);
    const Spread spread{split, width, none, learns == shared_.learns.end() ? none : learns->second};
    launch(spread.learns != none   ? shared_.learning_neurons
           : fold.fold == FOLD_SUM ? shared_.dense_neurons
                                   : shared_.distance_neurons,
           {{units_, divide_up(block.targets, count), 1}, threads}, fold, spread, count);
  }

  [[nodiscard]] Matrices slots_from(int slot) const {
    return {place_.signals + Wide{1} * slot * place_.columns, Wide{1} * place_.slots * place_.columns, place_.columns,
            1};
  }

  [[nodiscard]] Matrices weights_of(const Block& block, bool own) const {
    const Wide each = own ? job_.weights.length : 0;
    return {place_.first_unit * each + block.weight, each, block.target_stride, block.source_stride};
  }

  void add_product(const Block& block) {
    Matrices sources = slots_from(block.source);
    std::swap(sources.down, sources.across);
    const float scale = 1.0F / static_cast<float>(rows_between(job_, job_.first, job_.end));
    backend_.multiply({slots_from(block.target), sources, weights_of(block, true), static_cast<int>(units_),
                       block.targets, block.sources, place_.columns, scale, place_.adds},
                      scratch_, scratch_, shared_.sweep.operands.vectors[1], shared_.workspace.get());
  }

  void add_small(const OuterPlan& round) {
    for (Count done = 0; done < round.small.count; done += most_groups) {
      const Count count = std::min(most_groups, round.small.count - done);
      const Blocks blocks{round.small.first + static_cast<int>(done * sizeof(Block) / sizeof(int)),
                          static_cast<int>(count)};
      // Small blocks get as many work-groups as the largest, so these are few, and loop.
      const Count most_along = divide_up<Count>(Count{backend_.info().units} * 8, units_);
      if (lanes_ == Lanes::samples) {
        const int threads = backend_.threads_for(256);
        const int parts = floor_two(std::max(place_.columns / 16, 8), threads);
        const Count along = std::min(divide_up<Count>(round.most_small_links, threads / parts), most_along);
        launch(shared_.outer_samples, {{units_, along, count}, threads}, blocks, parts);
      } else {
        const Grid grid = grid_for(divide_up<Count>(round.most_small_links, 8));
        launch(shared_.outer, {{units_, std::min(grid.groups[1], most_along), count}, grid.threads}, blocks);
      }
    }
  }

  void outer() {
    for (const OuterPlan& round : shared_.outer_rounds) {
      for (const Block& block : round.products) add_product(block);
      for (const auto& [kernel, groups] :
           {std::pair(shared_.sheet, round.sheet_groups), {shared_.sheet_total, round.total_groups}}) {
        if (groups > 0) launch(kernel, {{units_ * groups, 1, 1}, 256}, round.sheets, groups);
      }
      add_small(round);
      place_.adds = 1;
    }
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
  return {[shared](const Call& call) { Update(*shared, call).run(); }, shared->scratch()};
}

}  // namespace fascicle::gpu
