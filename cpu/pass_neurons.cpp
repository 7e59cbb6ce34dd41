// Passes in which the SIMD lanes hold neighbouring neurons of one sample of one instance.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pass_neurons.cpp"
#include "cpu/pass_runner.inl"

HWY_BEFORE_NAMESPACE();
namespace fascicle::cpu::HWY_NAMESPACE {
template void run_unit<Lanes::neurons, 1>(const PassOp&, const Call&, const Unit&);
}
HWY_AFTER_NAMESPACE();
