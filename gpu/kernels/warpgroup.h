// Hopper's warpgroup product (wgmma), for the fused layers in bfloat16. Four warps multiply their left fragments by 64
// samples of the same right operand, which the tensor cores read from shared memory themselves. With mma.sync each warp
// loads that operand into its registers, and those loads are the bottleneck.

#ifndef FASCICLE_KERNELS_WARPGROUP_H
#define FASCICLE_KERNELS_WARPGROUP_H

#include "gpu/kernels/tile.h"

#if WARPGROUPS

// The operand consists of core matrices of 8 terms x 8 samples, which are 32 floats each. Those of the same terms
// follow each other. PITCH has the padding that keeps the writes free of bank conflicts.
enum { CORE_FLOATS = 32, CORE_ROW_FLOATS = 4 * PITCH - 12 };

// Where the first two of four samples of a source belong; the other two are in the next core matrix. A thread's
// fragment has four neighbouring terms, where the instruction expects two and two, and so do its sums with the samples.
DEVICE int core_position(unsigned source, unsigned vec4) {
  const unsigned term = source / 16 * 16 + source % 4 / 2 * 8 + source % 16 / 4 * 2 + source % 2;
  return term / 8 * CORE_ROW_FLOATS + (vec4 / 8 * 4 + vec4 % 2 * 2) * CORE_FLOATS + term % 8 * 4 + vec4 % 8 / 2;
}

// Makes this thread's writes to shared memory visible to the tensor cores, once a barrier follows.
DEVICE void publish_operand() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// The shuffle tells the compiler that a whole warp takes the same branch. Otherwise it waits after every product.
DEVICE int warp_of(int thread) { return (unsigned)__shfl_sync(0xFFFFFFFFU, thread / 32, 0) % 32; }

DEVICE void begin_warpgroup_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

// The compiler must not read the sums before this.
DEVICE void end_warpgroup_products(float* sums, int count) {
  asm volatile("wgmma.commit_group.sync.aligned;\n wgmma.wait_group.sync.aligned 0;" ::: "memory");
  FOR_UNROLLED(i, count) asm volatile("" : "+f"(sums[i]));
}

#define FOUR_SUMS(upper, j) "+f"((upper)[j]), "+f"((upper)[(j) + 1]), "+f"((upper)[(j) + 8]), "+f"((upper)[(j) + 9])
#define GROUP_OF_SUMS(upper) FOUR_SUMS(upper, 0), FOUR_SUMS(upper, 2), FOUR_SUMS(upper, 4), FOUR_SUMS(upper, 6)

// Starts to add 16 terms to the sums of two rows, whose paired fragment is `left`. The operand's first core matrix is
// at `right`. `first` and `second` each have 8 sums of the one row and then 8 of the other, for 32 of the samples.
DEVICE void add_warpgroup_product(const unsigned* left, const float* right, float* first, float* second) {
  // The matrix descriptor has the address and the steps along the terms and the samples, all in units of 16 bytes.
  const Uint64 descriptor = (Uint64)((unsigned)__cvta_generic_to_shared(right) >> 4) |
                            (Uint64)(CORE_ROW_FLOATS / 4) << 16 | (Uint64)(CORE_FLOATS / 4) << 32;
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
      "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, {%32,%33,%34,%35}, %36, 1, 1, 1, 1;"
      : GROUP_OF_SUMS(first), GROUP_OF_SUMS(second)
      : "r"(left[0]), "r"(left[2]), "r"(left[1]), "r"(left[3]), "l"(descriptor));
}

#else

DEVICE void publish_operand(void) {}
DEVICE int warp_of(int thread) { return thread / 32; }

#endif
#endif
