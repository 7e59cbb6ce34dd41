// Passes in which each SIMD lane holds a sample of the same instance, two vectors of samples at a time.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pass_samples_x2.cpp"
#include "cpu/pass_runner.inl"

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {
template void run_unit<Lanes::samples, 2>(const PassOp&, const Call&, const Unit&);
}
HWY_AFTER_NAMESPACE();
