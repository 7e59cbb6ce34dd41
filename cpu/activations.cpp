// y = f(u), and if asked dy/du, over runs of floats. Consecutive slots are consecutive floats in every lane mapping, so
// one loop for each activation function serves them all.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/activations.cpp"
#include "cpu/per_target.inl"

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {
namespace {

/// As apply_activation, for one formula. Going through that function's switch takes much longer to compile.
template <Dual (*formula)(real, const real*)>
void activate(ActivationFn function, float* values, float* derivatives, std::ptrdiff_t count, int rows,
              std::ptrdiff_t stride) {
  const real p[4] = {lit(function.p[0]), lit(function.p[1]), lit(function.p[2]), lit(function.p[3])};
  const auto loop = [&](const auto& at) INLINE_LAMBDA {
    for (std::ptrdiff_t row = 0; rows-- > 0; row += stride) {
      by_vectors(count, [&](std::ptrdiff_t i, int used) INLINE_LAMBDA {
        const Dual result = at(load(values + row + i, used));
        store(result.y, values + row + i, used);
        if (derivatives != nullptr) store(result.derivative, derivatives + row + i, used);
      });
    }
  };
  if (function.limit < 0) return loop([&](real u) INLINE_LAMBDA { return formula(u, p); });
  const real limit = lit(function.limit);
  loop([&](real u) INLINE_LAMBDA {
    const Dual held = formula(clamped(u, negated(limit), limit), p);
    return dual(held.y, where(is_less(limit, absolute(u)), lit(0), held.derivative));
  });
}

}  // namespace

#define FASCICLE_AS_LOOP(name, parameters) &activate<name##_at>,
const ActivationLoop activation_loops[] = {FASCICLE_ACTIVATIONS(FASCICLE_AS_LOOP)};

}  // namespace fascicle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
