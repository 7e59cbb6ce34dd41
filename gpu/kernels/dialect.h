// Macros and functions that hide the differences between CUDA and OpenCL C 1.2, so that each kernel is written once.
// Their names follow CUDA's: a block is a work-group, and shared memory is local memory.

#ifndef FASCICLE_KERNELS_DIALECT_H
#define FASCICLE_KERNELS_DIALECT_H

#ifdef __OPENCL_VERSION__

// A GPU needs all formulas inlined and all short loops unrolled, to keep arrays in registers, and a fused kernel needs
// the same to fold its constants. A built-in kernel on a CPU gains little, and would take much longer to compile.
#if !defined(ON_GPU) && !defined(LANES)
#define KEEPS_CODE_SMALL
#endif
// Without always_inline, PoCL 3.1 gives wrong results.
#define DEVICE static inline __attribute__((always_inline))
#define KERNEL(max_threads, min_blocks) __kernel void
#define FIXED_KERNEL(threads, min_blocks) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define GLOBAL __global
#define SHARED __local
#define CONSTANT __constant
#define CONSTANT_ARRAY __constant
#define SHARED_ARRAY(name, floats) __local float name[floats] __attribute__((aligned(16)))
#define DYNAMIC_SHARED_ARRAY SHARED_ARRAY
#define THREAD_IDX ((int)get_local_id(0))
#define BLOCK_DIM ((int)get_local_size(0))
#define BLOCK_IDX(axis) ((int)get_group_id(axis))
#define GRID_DIM(axis) ((int)get_num_groups(axis))
#define SYNC_THREADS() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define WARP_SIZE 1  // OpenCL 1.2 has no shuffles
#define ZERO(Type) ((Type)(0))
// With a plain `#pragma unroll`, clang unrolls a loop partly before inlining has made its trip count a constant.
#ifdef KEEPS_CODE_SMALL
#define UNROLL_ALWAYS _Pragma("unroll 1")
#elif defined(__clang__)
#define UNROLL_ALWAYS _Pragma("clang loop unroll(full)")
#else
#define UNROLL_ALWAYS _Pragma("unroll")
#endif
// PoCL 3.1 gives wrong results if a test of the thread index is hoisted out of a loop that has barriers. So on a CPU
// the index is volatile, except in kernels whose threads never cooperate.
#if defined(ON_GPU) || (SLOTS_IN_REGISTERS && TILES == 0)
#define PER_THREAD
#else
#define PER_THREAD volatile
#endif
typedef ulong Uint64;

DEVICE float shuffle_xor(float value, int lane_mask) { return value; }
DEVICE void grid_launch_dependents(void) {}
DEVICE void grid_dependency_wait(void) {}
DEVICE void prefetch_l1(GLOBAL const float* address) { prefetch(address, 1); }
DEVICE void prefetch_l2(GLOBAL const char* address) { prefetch(address, 1); }
#ifdef cl_nv_pragma_unroll
DEVICE void compiler_barrier(void) { __asm__ __volatile__("" ::: "memory"); }
#else
DEVICE void compiler_barrier(void) {}
#endif
DEVICE unsigned unhoistable(unsigned value) { return value; }
DEVICE unsigned umul_hi(unsigned a, unsigned b) { return mul_hi(a, b); }
DEVICE float bits_as_float(int bits) { return as_float(bits); }
DEVICE int float_as_bits(float value) { return as_int(value); }
DEVICE int imax3(int a, int b, int c) { return max(max(a, b), c); }

#define TENSOR_CORES 0
#define SPLIT_TF32 0
#define ASYNC_COPIES 0
#ifdef ON_GPU
#define UNROLL_ON_GPU UNROLL_ALWAYS
#else
#define UNROLL_ON_GPU _Pragma("unroll 1")
#endif

// OpenCL leaves the accuracy of the native_ functions undefined. GPUs compute them in hardware to about 1e-6, so only
// GPUs use them.
#ifdef ON_GPU
DEVICE float exponential(float x) { return native_exp(x); }
DEVICE float logarithm(float x) { return native_log(x); }
DEVICE float reciprocal(float x) { return native_recip(x); }
#else
DEVICE float exponential(float x) { return exp(x); }
DEVICE float logarithm(float x) { return log(x); }
DEVICE float reciprocal(float x) { return 1.0F / x; }
#endif

#else

#define DEVICE static __device__ __forceinline__
#define KERNEL(max_threads, min_blocks) extern "C" __global__ void __launch_bounds__(max_threads, min_blocks)
#define FIXED_KERNEL KERNEL
#define GLOBAL
#define SHARED
#define CONSTANT const
#define CONSTANT_ARRAY static __device__ const
#define SHARED_ARRAY(name, floats) __shared__ __align__(16) float name[floats]
#define DYNAMIC_SHARED_ARRAY(name, floats) extern __shared__ __align__(16) float name[]
#define THREAD_IDX ((int)threadIdx.x)
#define BLOCK_DIM ((int)blockDim.x)
#define BLOCK_IDX(axis) ((int)((axis) == 0 ? blockIdx.x : (axis) == 1 ? blockIdx.y : blockIdx.z))
#define GRID_DIM(axis) ((int)((axis) == 0 ? gridDim.x : (axis) == 1 ? gridDim.y : gridDim.z))
#define SYNC_THREADS() __syncthreads()
#define WARP_SIZE 32
#define ZERO(Type) \
  Type {}
#define UNROLL_ALWAYS _Pragma("unroll")
#define PER_THREAD
typedef unsigned long long Uint64;

DEVICE float shuffle_xor(float value, int lane_mask) { return __shfl_xor_sync(0xFFFFFFFFU, value, lane_mask); }

#define UNROLL_ON_GPU UNROLL_ALWAYS
// Ampere brought both bfloat16 tensor cores and cp.async.
#if __CUDA_ARCH__ >= 800
#define TENSOR_CORES 1
#define ASYNC_COPIES 1
#else
#define TENSOR_CORES 0
#define ASYNC_COPIES 0
#endif
// Whether float32 products are faster as three in TF32. On consumer cards TF32 has only about the rate of FMAs.
#if __CUDA_ARCH__ == 900 && !PREFERS_FMA
#define SPLIT_TF32 1
#else
#define SPLIT_TF32 0
#endif

// Programmatic dependent launch: a kernel can start, and load its weights, while the previous kernel is still running.
// It must call grid_dependency_wait() before it touches anything that the previous kernel uses.
#if __CUDA_ARCH__ >= 900
DEVICE void grid_launch_dependents() { asm volatile("griddepcontrol.launch_dependents;"); }
DEVICE void grid_dependency_wait() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
DEVICE void grid_launch_dependents() {}
DEVICE void grid_dependency_wait() {}
#endif
DEVICE void prefetch_l1(const float* address) { asm volatile("prefetch.global.L1 [%0];" ::"l"(address)); }
DEVICE void prefetch_l2(const char* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }
// Stops the compiler from hoisting all of a loop's weights into registers, which would then spill.
DEVICE void compiler_barrier() { asm volatile("" ::: "memory"); }
// Returns the value, but hides that it is the same as before. Addresses that follow from it are then computed where
// they are used, and hold no registers until then.
DEVICE unsigned unhoistable(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}
DEVICE unsigned umul_hi(unsigned a, unsigned b) { return __umulhi(a, b); }
DEVICE float bits_as_float(int bits) { return __int_as_float(bits); }
DEVICE int float_as_bits(float value) { return __float_as_int(value); }
DEVICE int imax3(int a, int b, int c) { return __vimax3_s32(a, b, c); }
DEVICE float exponential(float x) { return __expf(x); }
DEVICE float logarithm(float x) { return __logf(x); }
DEVICE float reciprocal(float x) { return __fdividef(1.0F, x); }

#endif

// Thread-block clusters, which only CUDA has.
#if defined(CLUSTER_SIZE) && CLUSTER_SIZE > 1
#undef FIXED_KERNEL
#define FIXED_KERNEL(threads, min_blocks) KERNEL(threads, min_blocks) __cluster_dims__(CLUSTER_SIZE, 1, 1)
#define CLUSTER_RANK (BLOCK_IDX(0) % CLUSTER_SIZE)
#define SYNC_CLUSTER() asm volatile("barrier.cluster.arrive;\n barrier.cluster.wait;" ::: "memory")
// This barrier orders only shared memory, which saves a global fence of about a microsecond. It needs NVRTC 12.8, and
// the one that is loaded at run time may be older.
#if 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ < 1208
#define SYNC_CLUSTER_SHARED SYNC_CLUSTER
#else
#define SYNC_CLUSTER_SHARED()                                                                                          \
  asm volatile(                                                                                                        \
      "fence.release.sync_restrict::shared::cta.cluster;\n barrier.cluster.arrive.relaxed;\n barrier.cluster.wait;" :: \
          : "memory")
#endif

// Maps an address in this block's shared memory to the same address in the cluster's block `rank`.
DEVICE const float* map_shared_rank(const float* own, int rank) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(own) : "r"(rank));
  return own;
}
#else
#define CLUSTER_RANK 0
#endif

#if TENSOR_CORES
DEVICE unsigned pack_bf16(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
#endif

// Copies from global to shared memory, or writes zeros if the source is not `valid`. `commit_copies` closes a group of
// copies, and `wait_for_copies` returns once all of a thread's groups but the last have arrived.
#if ASYNC_COPIES
DEVICE void copy_vec4_async(float* to, const float* from, bool valid) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"((unsigned)__cvta_generic_to_shared(to)),
               "l"(from), "r"(valid ? 16 : 0));
}
DEVICE void copy_float_async(float* to, const float* from, bool valid) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(from),
               "r"(valid ? 4 : 0));
}
DEVICE void commit_copies() { asm volatile("cp.async.commit_group;"); }
DEVICE void wait_for_copies() { asm volatile("cp.async.wait_group 1;" ::: "memory"); }
DEVICE void wait_for_all_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
#else
DEVICE void copy_vec4_async(SHARED float* to, GLOBAL const float* from, bool valid) {
  *(SHARED float4*)to = valid ? *(GLOBAL const float4*)from : ZERO(float4);
}
DEVICE void copy_float_async(SHARED float* to, GLOBAL const float* from, bool valid) { *to = valid ? *from : 0.0F; }
DEVICE void commit_copies(void) {}
DEVICE void wait_for_copies(void) {}
DEVICE void wait_for_all_copies(void) {}
#endif

// Reads 16 bytes that the kernel does not need again. The L2 cache fetches their neighbours too.
#if ASYNC_COPIES
DEVICE float4 load_once(const float4* from) {
  float4 four;
  asm volatile("ld.global.L1::no_allocate.L2::256B.v4.f32 {%0,%1,%2,%3}, [%4];"
               : "=f"(four.x), "=f"(four.y), "=f"(four.z), "=f"(four.w)
               : "l"(from));
  return four;
}
#else
DEVICE float4 load_once(GLOBAL const float4* from) { return *from; }
#endif

// What engine/formulas/ needs from a back end. Its `real` is a SIMD vector on the CPU, and one float here.
typedef float real;
#define INDEXING DEVICE
#ifdef KEEPS_CODE_SMALL
#define FORMULA static __attribute__((noinline))
#else
#define FORMULA DEVICE
#endif
#define COLUMN_FORMULA DEVICE

DEVICE real lit(float value) { return value; }
DEVICE real infinity(void) { return bits_as_float(0x7F800000); }
DEVICE bool any_lane(bool condition) { return condition; }
DEVICE bool is_less(real a, real b) { return a < b; }
DEVICE bool is_equal(real a, real b) { return a == b; }
DEVICE real where(bool condition, real yes, real no) { return condition ? yes : no; }
DEVICE real minimum(real a, real b) { return fmin(a, b); }
DEVICE real maximum(real a, real b) { return fmax(a, b); }
DEVICE real negated(real x) { return -x; }
DEVICE real absolute(real x) { return fabs(x); }
DEVICE real round_nearest(real x) { return rint(x); }
DEVICE real square_root(real x) { return sqrt(x); }

#endif
