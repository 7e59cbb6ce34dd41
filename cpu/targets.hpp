// Which SIMD targets Highway compiles for. This must come before any of Highway's headers.
#pragma once

#ifdef FASCICLE_HWY_HAS_PLAIN_NEON
#define FASCICLE_NEON HWY_NEON_WITHOUT_AES
#define FASCICLE_CHOOSE_NEON HWY_CHOOSE_NEON_WITHOUT_AES
#else
#define FASCICLE_NEON HWY_NEON
#define FASCICLE_CHOOSE_NEON HWY_CHOOSE_NEON
#endif

// Only AVX-512, AVX2, NEON and the fallback are built: the formulas need operators, which SVE and RVV lack.
// A developer may disable more of them, for a shorter build.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | FASCICLE_NEON | HWY_EMU128 | HWY_SCALAR))
#endif
// Highway would leave out the fallback where every processor has something better, as on aarch64.
#define HWY_COMPILE_ALL_ATTAINABLE
