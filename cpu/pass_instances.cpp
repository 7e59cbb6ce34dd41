// Passes in which each SIMD lane holds one sample of one instance.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pass_instances.cpp"
#include "cpu/pass_runner.inl"

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {
template void run_unit<Lanes::instances, 1>(const PassOp&, const Call&, const Unit&);
}
HWY_AFTER_NAMESPACE();
