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
#define GEMM_KERNEL_PAIR(name, bf16, layer_blocks, gradient_blocks, ...)                      \
  GEMM_KERNEL(layer_##name, LayerProduct, run_layer_product, bf16, __VA_ARGS__, layer_blocks) \
  GEMM_KERNEL(gradient_##name, GradientProduct, run_gradient_product, bf16, __VA_ARGS__, gradient_blocks)
#define GEMM_KERNELS(tile, rows, columns, terms, warp_rows, warp_columns, blocks)                          \
  GEMM_KERNEL_PAIR(tile##_kernel, false, blocks, FLOAT32_GRADIENT_BLOCKS, rows, columns, terms, warp_rows, \
                   warp_columns)                                                                           \
  GEMM_KERNEL_PAIR(tile##_bf16_kernel, true, blocks, blocks, rows, columns, terms, warp_rows, warp_columns)
FASCICLE_BLOCK_TILES(GEMM_KERNELS)
#endif

#endif
