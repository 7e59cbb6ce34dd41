// The epoch of a trainer with one swarm is split at the pass that would evaluate its particles: `propose` runs the part
// before it, and `learn` the rest.

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "train/program_builder.hpp"
#include "train/search/strategy.hpp"

namespace fascicle::training {
namespace {

using namespace engine;

/// Whether vectors that are laid out so for the centre's plan can be copied into the candidates' weights as they are.
bool can_copy_directly(const DeviceBatch& candidates, const DeviceBatch& centre, const Layout& layout) {
  const auto fields = [](const Segment& s) { return std::tuple(s.flat, s.position, s.count, s.stride); };
  const Layout& weights = candidates.weights.layout();
  return candidates.network.faults.empty() && weights.length == layout.length &&
         weights.interleave == layout.interleave &&
         std::ranges::equal(candidates.plan.segments, centre.plan.segments, {}, fields, fields);
}

class DeviceStrategy final : public Strategy {
 public:
  explicit DeviceStrategy(const SearchStart& start)
      : home_(start.centre),
        is_swarm_(start.spec.name == "pso"),
        builder_(home_, {{1}, {1}}, start.options, start.spec) {
    const Program epoch = start.spec.epoch(builder_);
    const auto pass_op = first_pass_op(epoch);
    positions_ = std::get<PassOp>(*pass_op).operands.vectors[WEIGHT];
    layout_ = std::get<PassOp>(*pass_op).args.weights;
    Program before(epoch.begin(), pass_op);
    Program after(pass_op + 1, epoch.end());
    after.insert(after.end(), builder_.publish.begin(), builder_.publish.end());
    if (!start.bounds[0].empty()) {
      upload_bounds(start.bounds);
      if (is_swarm_ && !start.options.init) spread_swarm(start.bounds);
      before.emplace_back(clamp(layout_, positions_));
      after.emplace_back(clamp(home_.weights.layout(), home_.weights.address()));
    }
    propose_ = prepare(home_.backend, before);
    learn_ = prepare(home_.backend, after);
    builder_.start_weights();
    if (!start.bounds[0].empty()) home_.launch(prepare(home_.backend, {after.back()}), {});
    if (!can_copy_directly(start.candidates, home_, layout_))
      rows_ = home_.backend.allocate(layout_.instances * home_.plan.summary.parameters);
  }

  [[nodiscard]] Generation generation() const override {
    static_assert(LOSS == 0, "the losses are where the scalars begin");
    const Layout rows{
        .instances = layout_.instances, .length = static_cast<int>(home_.plan.summary.parameters), .interleave = 1};
    return {rows_ ? rows : layout_, rows_ ? rows_.get() : positions_, rows_ != nullptr, losses_};
  }

  void propose(std::size_t /*number*/) override {
    home_.launch(propose_, {});
    if (rows_) home_.pack(layout_, positions_, rows_.get(), false, false);
  }

  void learn() override { home_.launch(learn_, {}); }

  std::vector<float> centre() override { return home_.weights.flat(home_.plan, 0, 1); }
  std::vector<float> deviation() override { return deviations().flat(home_.plan, 0, 1); }

  void set_deviation(std::span<const float> deviation) override {
    std::vector<float> row(deviation.begin(), deviation.end());
    home_.fixed_parameters.keep_fixed(0, {}, row);
    deviations().set_flat(home_.plan, 0, 1, row);
  }

  std::vector<float> records() override { return is_swarm_ ? builder_.scalars().row(RECORD) : std::vector<float>(); }
  void set_records(std::span<const float> records) override { builder_.scalars().set_row(RECORD, records); }

  void save(TrainerState& state) override {
    builder_.save(state);
    state.arrays["centre"] = centre();
  }

  void restore(const TrainerState& state) override {
    const std::vector<float>& row = array_in(state, "centre", home_.plan.summary.parameters);
    builder_.restore(state);
    home_.set_weights(0, 1, row);
  }

 private:
  InstanceArray& deviations() {
    if (is_swarm_) fail("pso has no deviation; its particles spread by their velocities");
    return builder_.vector_named("deviation");
  }

  void upload_bounds(const std::array<std::vector<float>, 2>& bounds) {
    for (const int side : {0, 1}) {
      bounds_.at(side) = home_.zeros(home_.weights.layout());
      bounds_.at(side).write(0, 1, [&](int, StridedSpan elements) {
        // Some positions are no parameters, such as a stuck neuron's value.
        for (int p = 0; p < home_.plan.length; ++p)
          elements[p] = (side == 0 ? -1.0F : 1.0F) * std::numeric_limits<float>::infinity();
        scatter(home_.plan, bounds.at(side).data(), elements);
      });
    }
  }

  /// Stretches the swarm's usual start, between -1 and 1, to each parameter's bounds. The first particle stays the
  /// network's own weights.
  void spread_swarm(const std::array<std::vector<float>, 2>& bounds) {
    const std::size_t width = bounds[0].size();
    std::vector<float> positions = builder_.vector_named("position").flat(home_.plan, 0, layout_.instances);
    std::vector<float> velocities = builder_.vector_named("velocity").flat(home_.plan, 0, layout_.instances);
    double widest = 0;
    for (std::size_t p = 0; p < width; ++p) {
      const double low = bounds[0][p];
      const double high = bounds[1][p];
      const bool closed = std::isfinite(high - low);
      const double radius = closed ? (high - low) / 2 : 1;
      const double middle = closed ? (low + high) / 2 : std::clamp(0.0, low + 1, high - 1);
      widest = std::max(widest, 2 * radius);
      for (std::size_t i = p; i < positions.size(); i += width) {
        if (i >= width) positions[i] = static_cast<float>(middle + radius * positions[i]);
        velocities[i] *= static_cast<float>(radius);
      }
    }
    for (const char* name : {"position", "best"})
      builder_.vector_named(name).set_flat(home_.plan, 0, layout_.instances, positions);
    builder_.vector_named("velocity").set_flat(home_.plan, 0, layout_.instances, velocities);
    builder_.set_constant(SWARM_CLAMP, [&](int) { return builder_.setting_or("clamp", 0, widest); });
  }

  [[nodiscard]] RuleOp clamp(const Layout& layout, Address vectors) const {
    RuleOp rule{home_.rule_args(keep_within_rule, layout, 0),
                {.vectors = {vectors}, .scalars = losses_},
                home_.requested.threads};
    rule.operands.vectors[LOWER_BOUND] = bounds_[0].address();
    rule.operands.vectors[UPPER_BOUND] = bounds_[1].address();
    rule.rule_args.swarm_size = 1;
    rule.rule_args.span = layout.instances;
    rule.rule_args.interleave = home_.weights.layout().interleave;
    return rule;
  }

  DeviceBatch& home_;  // the centre
  bool is_swarm_;
  ProgramBuilder builder_;
  Address losses_ = builder_.scalars().address();
  Address positions_ = nullptr;  // the particles' weights
  Layout layout_{};              // of `positions_`
  Buffer rows_;                  // the candidates as flat rows, if `positions_` cannot be copied directly
  std::array<InstanceArray, 2> bounds_;
  Task propose_;
  Task learn_;
};

}  // namespace

std::unique_ptr<Strategy> device_strategy(const SearchStart& start) { return std::make_unique<DeviceStrategy>(start); }

}  // namespace fascicle::training
