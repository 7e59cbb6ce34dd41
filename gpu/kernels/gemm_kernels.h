// The tiled kernels of the groups schedule: a layer's and a weight gradient's for each block tile and precision.

#ifndef FASCICLE_KERNELS_GEMM_KERNELS_H
#define FASCICLE_KERNELS_GEMM_KERNELS_H

#include "gpu/kernels/gemm_gradient.h"
#include "gpu/kernels/gemm_layer.h"

#define GEMM_KERNEL(name, Step, run, bf16, rows, columns, terms, warp_rows, warp_columns, blocks)     \
  KERNEL(GEMM_THREADS, blocks) name(PassArgs args, LaunchInfo launch_info, Step step, ARRAY_PARAMS) { \
    DYNAMIC_SHARED_ARRAY(shared, GEMM_SHARED_FLOATS(rows, columns, terms, GEMM_STAGES));              \
    const BlockTile tile = {{warp_rows, warp_columns, bf16}, rows, columns, terms};                   \
    run(tile, shared, args, launch_info, step, ARRAY_ARGS);                                           \
  }

// Together they take a minute to compile. OpenCL compiles at run time, so its host appends only the one that it needs.
#ifdef __CUDACC__
#define GEMM_KERNELS(tile, ...)                                                                    \
  GEMM_KERNEL(layer_##tile##_kernel, LayerProduct, run_layer_product, false, __VA_ARGS__)          \
  GEMM_KERNEL(layer_##tile##_bf16_kernel, LayerProduct, run_layer_product, true, __VA_ARGS__)      \
  GEMM_KERNEL(gradient_##tile##_kernel, GradientProduct, run_gradient_product, false, __VA_ARGS__) \
  GEMM_KERNEL(gradient_##tile##_bf16_kernel, GradientProduct, run_gradient_product, true, __VA_ARGS__)
FASCICLE_BLOCK_TILES(GEMM_KERNELS)
#endif

#endif
