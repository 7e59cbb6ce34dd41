// Conversions between float32 and bfloat16.

#ifndef FASCICLE_KERNELS_BF16_H
#define FASCICLE_KERNELS_BF16_H

#include "gpu/kernels/dialect.h"

// To the nearest bfloat16, ties to even.
DEVICE float round_to_bf16(float value) {
  const unsigned bits = (unsigned)float_as_bits(value);
  return value != value ? value : bits_as_float((int)((bits + 0x7FFFU + (bits >> 16 & 1U)) & 0xFFFF0000U));
}

// Two values in bfloat16, in the place of one float.
DEVICE float pair_of(float low, float high) {
#if TENSOR_CORES
  return bits_as_float((int)pack_bf16(low, high));
#else
  return bits_as_float((int)((unsigned)float_as_bits(round_to_bf16(low)) >> 16 |
                             ((unsigned)float_as_bits(round_to_bf16(high)) & 0xFFFF0000U)));
#endif
}
DEVICE float half_of(float pair, int part) {
  const unsigned bits = (unsigned)float_as_bits(pair);
  return bits_as_float((int)(part == 0 ? bits << 16 : bits & 0xFFFF0000U));
}

// Reads 1, 2, 4 or 8 bfloat16 values at once.
DEVICE void load_bf16(GLOBAL const unsigned short* from, int width, float* values) {
  unsigned pairs[4] = {0, 0, 0, 0};
  if (width == 8) {
    const uint4 loaded = *(GLOBAL const uint4*)from;
    pairs[0] = loaded.x, pairs[1] = loaded.y, pairs[2] = loaded.z, pairs[3] = loaded.w;
  } else if (width == 4) {
    const uint2 loaded = *(GLOBAL const uint2*)from;
    pairs[0] = loaded.x, pairs[1] = loaded.y;
  } else {
    pairs[0] = width == 2 ? *(GLOBAL const unsigned*)from : *from;
  }
  UNROLL_ALWAYS for (int i = 0; i < width; ++i) { values[i] = half_of(bits_as_float((int)pairs[i / 2]), i % 2); }
}

#endif
