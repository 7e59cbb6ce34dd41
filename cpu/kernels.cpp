// The table of entry points for each SIMD target, and the choice among the targets at run time.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels.cpp"
#include "cpu/per_target.inl"

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {
namespace {

void run_pass(const PassOp& pass_op, const Call& call, const Unit& unit) {
  const bool four = pass_op.placement.samples_per_lane == 4;
  switch (pass_op.placement.lanes) {
    case Lanes::instances:
      return four ? run_unit<Lanes::instances, 4>(pass_op, call, unit)
                  : run_unit<Lanes::instances, 1>(pass_op, call, unit);
    case Lanes::samples:
      if (pass_op.placement.samples_per_lane == 2) return run_unit<Lanes::samples, 2>(pass_op, call, unit);
      return four ? run_unit<Lanes::samples, 4>(pass_op, call, unit) : run_unit<Lanes::samples, 1>(pass_op, call, unit);
    case Lanes::neurons: return run_unit<Lanes::neurons, 1>(pass_op, call, unit);
  }
}

constexpr const char* name = HWY_TARGET == HWY_AVX3        ? "avx512"
                             : HWY_TARGET == HWY_AVX2      ? "avx2"
                             : HWY_TARGET == FASCICLE_NEON ? "neon"
                                                           : "portable";
constexpr Kernels kernels{name, lanes, run_pass, apply_rule};

}  // namespace
}  // namespace fascicle::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fascicle::cpu {

std::vector<const Kernels*> supported_kernels() {
  const std::array<std::pair<std::int64_t, const Kernels*>, 3> tuned{{{HWY_AVX3, HWY_CHOOSE_AVX3(kernels)},
                                                                      {HWY_AVX2, HWY_CHOOSE_AVX2(kernels)},
                                                                      {FASCICLE_NEON, FASCICLE_CHOOSE_NEON(kernels)}}};
  std::vector<const Kernels*> supported;
  for (const auto& [target, kernels] : tuned) {
    if (kernels != nullptr && (hwy::SupportedTargets() & target) != 0) supported.push_back(kernels);
  }
  supported.push_back(HWY_CHOOSE_FALLBACK(kernels));
  return supported;
}

}  // namespace fascicle::cpu
#endif
