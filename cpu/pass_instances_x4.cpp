// Passes in which each SIMD lane holds an instance, and each weight serves four samples at once.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pass_instances_x4.cpp"
#include "cpu/pass_runner.inl"

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {
template void run_unit<Lanes::instances, 4>(const PassOp&, const Call&, const Unit&);
}
HWY_AFTER_NAMESPACE();
