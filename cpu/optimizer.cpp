// The optimizers' update rules, applied to one packet's vectors (weights, gradient, moments and so on) or scalars.
// A lane owns an instance if the instances are interleaved, and otherwise one position of the instance's vectors.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/optimizer.cpp"
#include "cpu/per_target.inl"

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {
namespace {

#include "cpu/random.inl"

/// The random numbers that a rule needs for one packet. `draw` must be called for its SIMD vectors in order.
class Noise {
 public:
  Noise(const RuleArgs& rule_args, int wants, int packet, int time, int first)
      : rule_args_(rule_args), time_(time), first_(first), wants_(wants) {
    for (int lane = 0; lane < rule_args.layout.interleave; ++lane) {
      instances_[lane] = std::min(packet * rule_args.layout.interleave + lane, rule_args.layout.instances - 1);
    }
    for (int lane = 0; lane < lanes; ++lane)
      mirrored_[lane] = mirrors(rule_args, wants, instances_[lane % rule_args.layout.interleave]) != 0;
  }

  /// Two numbers for each lane of the SIMD vector that begins `offset` floats after position `first`.
  HWY_NOINLINE void draw(std::ptrdiff_t offset, float (&to)[2][lanes]) {
    const int interleave = rule_args_.layout.interleave;
    const auto step = static_cast<int>(interleave > 1 ? offset / lanes : offset);
    for (int lane = 0; step % 16 == 0 && lane < interleave; ++lane) {
      draw_uniform(rule_counter(rule_args_, wants_, instances_[lane], time_, first_ + step), rule_args_.seed_low,
                   rule_args_.seed_high, uniform_[lane]);
    }
    for (int lane = 0; lane < lanes; ++lane) {
      const float* const words = (interleave > 1 ? uniform_[lane] : uniform_[0] + lane) + step % 16;
      to[0][lane] = words[0];
      to[1][lane] = mirrored_[lane] ? half_turned(words[16]) : words[16];
    }
  }

 private:
  const RuleArgs& rule_args_;
  int time_;
  int first_;
  int wants_;
  int instances_[lanes]{};
  bool mirrored_[lanes]{};
  float uniform_[lanes][64]{};
};

/// A packet's per-instance scalars, such as the learning rate, with one SIMD vector for each row.
class Scalars {
 public:
  Scalars(const RuleArgs& rule_args, const Operands& operands, int packet)
      : used_(rule_args.layout.interleave),
        stride_(rule_args.stride),
        first_(static_cast<float*>(operands.scalars) + std::ptrdiff_t{packet} * used_) {
    for (int row = 0; row < SCALARS; ++row) {
      k[row] = row >= rule_args.scalars ? lit(0)
               : used_ > 1              ? load(first_ + row * stride_)
                                        : lit(first_[row * stride_]);
    }
  }

  void set(int row, real value) const { store(value, first_ + row * stride_, used_); }

  real k[SCALARS];

 private:
  int used_;
  std::ptrdiff_t stride_;
  float* first_;
};

/// Each lane's instance and position, for the operands that cannot be had with one load.
struct LaneElement {
  HWY_INLINE LaneElement(const Layout& layout, int packet, std::ptrdiff_t offset, int lane)
      : instance(std::min(packet * layout.interleave + (layout.interleave > 1 ? lane : 0), layout.instances - 1)),
        position(
            std::min(static_cast<int>(layout.interleave > 1 ? offset / lanes : offset + lane), layout.length - 1)) {}

  int instance;
  int position;
};

/// Applies `rule` to the positions [first, end). `reads` and `writes` have a bit for each vector that it uses.
template <void (*rule)(Element*, const real*), int reads, int writes, int wants>
void apply_element_rule(const RuleArgs& rule_args, const Operands& operands, int packet, int first, int end) {
  const Layout layout = rule_args.layout;
  const Scalars scalars(rule_args, operands, packet);
  const std::ptrdiff_t start = std::ptrdiff_t{first} * layout.interleave;
  std::array<float*, VECTORS> vectors{};
  for (int v = 0; v < VECTORS; ++v) {
    if (((reads | writes) >> v & 1) == 0) continue;
    vectors[v] = static_cast<float*>(operands.vectors[v]) + element_at(layout, packet * layout.interleave, first);
  }
  const float* const mask = rule_args.masked != 0 ? static_cast<const float*>(operands.mask) +
                                                        element_at(layout, packet * layout.interleave, first)
                                                  : nullptr;
  std::array<std::size_t, lanes> members{};  // where each lane's vector begins in the other population
  for (int lane = 0; rule_args.swarm_size > 0 && lane < lanes; ++lane) {
    const int swarm = LaneElement(layout, packet, 0, lane).instance / rule_args.span;
    const float* const leader =
        static_cast<const float*>(operands.scalars) + std::ptrdiff_t{LEADER} * rule_args.stride + swarm;
    const int member = rule_args.reads_leader != 0 ? static_cast<int>(*leader) : 0;
    const Layout other{0, layout.length, rule_args.interleave, 0};
    members[lane] = element_at(other, swarm * rule_args.swarm_size + member, 0);
  }
  std::optional<Noise> noise;
  if constexpr (WANTS_ANY_NOISE(wants))
    noise.emplace(rule_args, wants, packet, static_cast<int>(hn::GetLane(scalars.k[CLOCK])), first);

  Element element;
  std::ranges::fill(element.v, lit(0));
  std::ranges::fill(element.sum, lit(0));
  by_vectors(std::ptrdiff_t{end - first} * layout.interleave, [&](std::ptrdiff_t i, int count) INLINE_LAMBDA {
    float picked[2][lanes];
    UNROLL_FULLY for (int v = 0; v < VECTORS; ++v) {
      if ((reads >> v & 1) == 0) continue;
      if (v < LAST_VECTOR - 1 || rule_args.swarm_size == 0) {
        element.v[v] = load(vectors[v] + i, count);
        continue;
      }
      const auto* const others = static_cast<const float*>(operands.vectors[v]);
      for (int lane = 0; lane < lanes; ++lane) {
        const std::size_t position = LaneElement(layout, packet, start + i, lane).position;
        picked[0][lane] = others[members[lane] + position * rule_args.interleave];
      }
      element.v[v] = load(picked[0]);
    }
    if constexpr (WANTS_ANY_NOISE(wants)) {
      noise->draw(i, picked);
      element.noise[0] = load(picked[0]);
      element.noise[1] = load(picked[1]);
    }
    if (mask != nullptr) element.v[1] = where(is_equal(load(mask + i, count), lit(0)), element.v[1], lit(0));
    rule(&element, scalars.k);
    if ((writes & 1) != 0 && mask != nullptr)
      element.v[0] = where(is_equal(load(mask + i, count), lit(0)), element.v[0], load(vectors[0] + i, count));
    UNROLL_FULLY for (int v = 0; v < VECTORS; ++v) {
      if ((writes >> v & 1) != 0) store(element.v[v], vectors[v] + i, count);
    }
  });
  for (int i = 0; rule_args.sums != none && i < SUMS; ++i) {
    scalars.set(rule_args.sums + i, layout.interleave > 1 ? element.sum[i] : hn::SumOfLanes(floats, element.sum[i]));
  }
}

template <void (*rule)(real*)>
void apply_instance_rule(const RuleArgs& rule_args, const Operands& operands, int packet) {
  Scalars scalars(rule_args, operands, packet);
  rule(scalars.k);
  for (int row = 0; row < rule_args.scalars; ++row) scalars.set(row, scalars.k[row]);
}

}  // namespace

#define FASCICLE_AS_ELEMENT_CASE(name, reads, writes, wants) \
  case name##_rule:                                          \
    return apply_element_rule<name, (reads), (writes), (wants)>(rule_args, operands, packet, first, end);
#define FASCICLE_AS_INSTANCE_CASE(name) \
  case name##_rule: return apply_instance_rule<name>(rule_args, operands, packet);

void apply_rule(const RuleArgs& rule_args, const Operands& operands, int packet, int first, int end) {
  switch (rule_args.rule) {
    FASCICLE_ELEMENT_RULES(FASCICLE_AS_ELEMENT_CASE)
    FASCICLE_INSTANCE_RULES(FASCICLE_AS_INSTANCE_CASE)
    default: return;
  }
}

}  // namespace fascicle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
