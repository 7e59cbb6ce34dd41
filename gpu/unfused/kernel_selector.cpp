#include "gpu/unfused/kernel_selector.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/ir/long_sums.hpp"
#include "gpu/schedules.hpp"

namespace fascicle::gpu {
namespace {

using namespace engine;
using Count = std::int64_t;

constexpr Count most_groups = 65535;  // along axes 1 and 2

int floor_two(Count value, int most) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp<Count>(value, 1, most))));
}

Matrices slots_from(const Place& place, int slot) {
  return {place.signals + Wide{1} * slot * place.columns, Wide{1} * place.slots * place.columns, place.columns, 1};
}

Matrices weights_of(const Moment& now, const Block& block, bool own) {
  const Wide each = own ? now.job.weights.length : 0;
  return {now.place.first_unit * each + block.weight, each, block.target_stride, block.source_stride};
}

class Picker {
 public:
  Picker(const Groundwork& ground, Count units)
      : ground_(ground),
        backend_(ground.backend),
        tuning_(backend_.tuning()),
        pass_(*ground.sweep.pass),
        lanes_(ground.sweep.placement.lanes),
        columns_(ground.place.columns),
        processors_(backend_.info().units),
        units_(units) {}

  Launches steps(const Steps& steps) {
    for (const Step& step : steps) std::visit(*this, step);
    return std::exchange(picked_, {});
  }

  Launches outer(const OuterPlan& round) {
    for (const Block& block : round.products) outer_product(block);
    for (const auto& [kernel, groups] :
         {std::pair("sheet_kernel", round.sheet_groups), {"sheet_total_kernel", round.total_groups}}) {
      if (groups > 0) add(kernel, {{units_ * groups, 1, 1}, 256}, round.sheets, groups);
    }
    small_outers(round);
    return std::exchange(picked_, {});
  }

  Launches tally() {
    const int threads = backend_.threads_for(Count{ground_.sweep.job.outputs} * columns_);
    if (pass_.tally != TALLY_NOTHING) add("tally_kernel", {{units_, 1, 1}, threads}, pass_.tallies);
    return std::exchange(picked_, {});
  }

  Launches carry(bool last) {
    if (has_long_sums(ground_.sweep)) add("carry_kernel", grid_for(ground_.sweep.job.weights.length, 8), last ? 1 : 0);
    return std::exchange(picked_, {});
  }

  void operator()(const Move& move) {
    const char* const kernel = changes(move) ? "change_kernel" : "move_kernel";
    add(move.patches != none ? "patches_kernel" : kernel, grid_for(move.count, tuning_.most_light_items), move);
  }
  void operator()(const Compare& compare) {
    add("compare_kernel", grid_for(compare.count, tuning_.most_heavy_items), compare);
  }
  void operator()(const Softmax& softmax) { add("softmax_kernel", grid_for(1), softmax); }
  void operator()(const Share& share) { add("share_kernel", grid_for(share.block.targets), share); }
  void operator()(const Relax& relax) { add("relax_kernel", grid_for(1), relax); }

  void operator()(const Fold& step) {
    if (lanes_ == Lanes::neurons && streams(step)) return dense_neurons(step);
    Fold fold = step;
    Block& block = fold.block;
    if (fold.fold == FOLD_SUM && is_product(backend_, ground_.sweep, block, ground_.units_at_once)) {
      fold_product(fold);
      if (fold.ending == END_OPEN) return;
      block.sources = 0;  // what is left is the bias and the ending
      fold.adds = 1;
    }
    const int channels = pass_.tables.sliding(block).channels;
    const bool across_samples = lanes_ == Lanes::samples && !is_pool(fold);
    const bool large = is_windowed(block) || (is_dense(block) && block.sources >= tuning_.least_tiled_side &&
                                              pass_.tables.link_count(block) >= tuning_.least_tiled_links);
    if (across_samples && large && channels <= most_groups * NARROW_PANEL) return panels(fold);
    if (is_windowed(block)) {
      const int tiles = divide_up(block.targets, std::min<int>(WINDOW_CHANNELS, channels));
      return add("window_kernel", grid_for(tiles, tuning_.most_heavy_items), fold);
    }
    if (across_samples) return quads(fold);
    if (fold.fold != FOLD_SUM) return add("any_fold_kernel", grid_for(block.targets, tuning_.most_light_items), fold);
    if (is_listed(block)) return add("listed_kernel", grid_for(block.targets), fold);
    add("dense_columns_kernel", grid_for(divide_up(block.targets, 4), tuning_.most_heavy_items), fold);
  }

 private:
  template <typename... Values>
  void add(const char* name, const Grid& grid, const Values&... values) {
    picked_.emplace_back([=, &backend = backend_, kernel = backend_.builtin(name)](const Moment& now) {
      backend.launch(kernel, grid, now.job, now.place, values..., now.arrays);
    });
  }

  /// For `count` items in each column. Once the device is full, a thread takes up to `most_each` of them.
  [[nodiscard]] Grid grid_for(Count count, Count most_each = 1) const {
    const int width = lanes_ == Lanes::neurons ? 1 : 32;
    const int threads = backend_.threads_for(count * width);
    return spread_out(units_ * (columns_ / width), divide_up<Count>(count * width, threads), most_each, threads);
  }

  [[nodiscard]] Grid spread_out(Count across, Count along, Count most_each, int threads) const {
    const Count each = std::clamp<Count>(across * along / (processors_ * tuning_.full_blocks_per_sm), 1, most_each);
    return {{across, std::clamp<Count>(divide_up(along, each), 1, most_groups), 1}, threads};
  }

  void quads(const Fold& fold) {
    const int threads = backend_.threads_for(tuning_.block_threads);
    const int width = floor_two(columns_ / 4, std::min(threads, tuning_.most_vector_columns));
    const Count across = units_ * divide_up(columns_ / 4, width);
    add("quad_kernel",
        spread_out(across, divide_up(fold.block.targets, threads / width), tuning_.most_light_items, threads), fold,
        width);
  }

  /// Wide tiles read the signals less often. Sums are split, and then tiles narrowed, until the device is full.
  void panels(const Fold& fold) {
    const Sliding s = pass_.tables.sliding(fold.block);
    const Count quads = Count{s.rows} * s.columns * columns_ / 4;
    const auto groups = [&](int tile, int split) {
      return ground_.units_at_once * divide_up<Count>(quads, PANEL_THREADS / split) * divide_up(s.channels, tile);
    };
    const int most_split = floor_two(fold.block.sources / tuning_.sources_per_split, PANEL_THREADS / 32);
    const bool max_min = fold.fold == FOLD_MAX + FOLD_CLIPS;
    const bool wide = (fold.fold == FOLD_SUM || max_min) && s.channels > 2 * NARROW_PANEL &&
                      2 * groups(WIDE_PANEL, most_split) >= processors_;
    const int tile = wide ? WIDE_PANEL : NARROW_PANEL;
    int split = 1;
    while (split < most_split && (groups(tile, split) * 4 < tuning_.split_k_quarter_blocks_per_sm * processors_ ||
                                  quads * split < PANEL_THREADS))
      split *= 2;
    const bool dense = is_dense(fold.block);
    const int bands = dense && wide ? floor_two(std::min(s.channels / tile, tuning_.most_bands_times_splits / split),
                                                tuning_.most_bands)
                                    : 1;
    const char* const kernel = !dense                  ? (wide ? "wide_window_kernel" : "narrow_window_kernel")
                               : fold.fold == FOLD_SUM ? (wide ? "wide_sum_kernel" : "narrow_sum_kernel")
                                                       : (wide ? "wide_max_min_kernel" : "narrow_fold_kernel");
    const Count across = units_ * divide_up<Count>(quads, PANEL_THREADS / split / bands);
    add(kernel, {{across, divide_up(s.channels, tile * bands), 1}, PANEL_THREADS}, fold, s, split, bands);
  }

  /// A few loads for each thread, and fewer while that leaves the device idle: latency is all that a small block costs.
  void dense_neurons(const Fold& fold) {
    const Block& block = fold.block;
    const bool along = block.source_stride == 1;
    const int width = load_width(block, ground_.sweep.job.weights);
    const Count loads = block.sources / width;
    const int most_threads = backend_.threads_for(1024, 1024);
    const int most_split = along ? most_threads : most_threads / floor_two(2 * block.targets - 1, 32);
    const bool crowded = units_ * block.targets * loads >= processors_ * tuning_.crowded_loads_per_sm;
    int split = floor_two(loads / (!along                   ? tuning_.column_loads_per_thread
                                   : width == 4 && !crowded ? tuning_.vector_loads_per_thread
                                                            : tuning_.row_loads_per_thread),
                          most_split);
    while (split * 2 <= std::min<Count>({along ? loads : loads / tuning_.least_column_loads, most_split, 32}) &&
           units_ * block.targets * split < processors_ * tuning_.gemv_threads_per_sm) {
      split *= 2;
    }
    const int least_threads = along ? split : split * (most_threads / most_split);
    const int threads = std::max(backend_.threads_for(Count{block.targets} * split), least_threads);
    const int count = round_up(divide_up<int>(block.targets, most_groups), threads / split);

    const auto learns = ground_.learns.find(&fold);
    const Spread spread{
        .split = split, .width = width, .held = none, .learns = learns == ground_.learns.end() ? none : learns->second};
    const char* const kernel = fold.fold == FOLD_SUM ? "dense_neurons_kernel" : "distance_neurons_kernel";
    add(spread.learns != none ? "learning_neurons_kernel" : kernel,
        {{units_, divide_up(block.targets, count), 1}, threads}, fold, spread, count);
  }

  void fold_product(const Fold& fold) {
    picked_.emplace_back([&backend = backend_, block = fold.block, adds = fold.adds, units = static_cast<int>(units_),
                          weights = ground_.sweep.operands.vectors[WEIGHT],
                          workspace = ground_.workspace](const Moment& now) {
      LaunchLog::note(LaunchLog::library_product);
      const Product product{.a = weights_of(now, block, now.job.weights.shared == 0),
                            .b = slots_from(now.place, block.source),
                            .c = slots_from(now.place, block.target),
                            .count = units,
                            .rows = block.targets,
                            .columns = now.place.columns,
                            .depth = block.sources,
                            .scale = 1,
                            .adds = adds};
      backend.multiply(product, weights, now.scratch, now.scratch, workspace.get());
    });
  }

  void outer_product(const Block& block) {
    picked_.emplace_back([&backend = backend_, block, units = static_cast<int>(units_),
                          gradient = ground_.sweep.operands.vectors[GRADIENT],
                          workspace = ground_.workspace](const Moment& now) {
      Matrices sources = slots_from(now.place, block.source);
      std::swap(sources.down, sources.across);
      const float scale = 1.0F / static_cast<float>(rows_between(now.job, now.job.first, now.job.end));
      LaunchLog::note(LaunchLog::library_weight_gradient);
      const Product product{.a = slots_from(now.place, block.target),
                            .b = sources,
                            .c = weights_of(now, block, true),
                            .count = units,
                            .rows = block.targets,
                            .columns = block.sources,
                            .depth = now.place.columns,
                            .scale = scale,
                            .adds = now.place.adds};
      backend.multiply(product, now.scratch, now.scratch, gradient, workspace.get());
    });
  }

  void small_outers(const OuterPlan& round) {
    // Small blocks get as many work-groups as the largest, so these are few, and loop.
    const Count most_along = divide_up(processors_ * tuning_.small_gradient_blocks_per_sm, units_);
    for (Count done = 0; done < round.small.count; done += most_groups) {
      const Count count = std::min(most_groups, round.small.count - done);
      const Blocks blocks{round.small.first + static_cast<int>(done * sizeof(Block) / sizeof(int)),
                          static_cast<int>(count)};
      if (lanes_ == Lanes::samples) {
        const int threads = backend_.threads_for(tuning_.block_threads);
        const int parts = floor_two(
            std::max(columns_ / tuning_.samples_per_gradient_thread, tuning_.least_threads_per_weight), threads);
        const Count along = std::min(divide_up<Count>(round.most_small_links, threads / parts), most_along);
        add("outer_samples_kernel", {{units_, along, count}, threads}, blocks, parts);
      } else {
        const Grid grid = grid_for(divide_up<Count>(round.most_small_links, tuning_.weights_per_gradient_thread));
        add(pass_.has_windows() ? "any_outer_kernel" : "outer_kernel",
            {{units_, std::min(grid.groups[1], most_along), count}, grid.threads}, blocks);
      }
    }
  }

  const Groundwork& ground_;
  Backend& backend_;
  const Tuning& tuning_;
  const Pass& pass_;
  Lanes lanes_;
  int columns_;
  Count processors_;
  Count units_;
  Launches picked_;
};

}  // namespace

Phases launches_for(const Groundwork& ground, std::int64_t units) {
  const Pass& pass = *ground.sweep.pass;
  Picker pick(ground, units);
  Phases phases{pick.steps(pass.prepare), pick.steps(pass.start), pick.steps(pass.forward), pick.steps(pass.finish),
                pick.steps(pass.backward)};
  for (const OuterPlan& round : ground.outer_rounds) phases.outer_rounds.push_back(pick.outer(round));
  phases.tally = pick.tally();
  phases.end_block = pick.carry(false);
  phases.end_sum = pick.carry(true);
  return phases;
}

}  // namespace fascicle::gpu
