#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace fascicle::gpu {

/// The constants that choose among the GPU's kernels and size their launches. They change the speed and the order of
/// summation, but never what is computed. The defaults come from sweeps on an H100
/// (`fascicle-bench --benchmark_filter=^sweep/`); a driver overrides those in which its devices differ.
///
/// "Work" is the multiply-adds of one sample. A "unit" is as in engine::Placement. An SM is a multiprocessor.
struct Tuning {
  // Set by the CUDA and OpenCL back ends.
  int launch_cost = 0;  ///< the weights that one SM streams in the time between two dependent launches
  /// A dense product of at least this many multiply-adds goes to the BLAS.
  double min_blas_work = std::numeric_limits<double>::infinity();

  bool has_bf16 = false;     ///< bfloat16 products are faster than float32 ones
  bool splits_tf32 = false;  ///< float32 products run on the tensor cores, as SPLIT_TF32 in gpu/kernels/dialect.h says
  bool has_warpgroups = false;  ///< fused kernels can use wgmma
  int gemm_stages = 1;          ///< chunks that a tiled product keeps in shared memory

  // Tests and benchmarks can force a candidate, whatever it costs. -1 forces none.
  int forced_block_tile = -1;    ///< the number of one of FASCICLE_BLOCK_TILES
  int forced_tiled_kernel = -1;  ///< the number of a tiled fused kernel, from the fastest; past the last, the last
  int forced_fused_layers = -1;  ///< the number of a kernel of fused layers, from the one with the smallest blocks
  int forced_convolution = -1;   ///< the number of a direct convolution's tiling, from the fastest; it wraps around

  // The cost model of the tiled kernels, in clocks of one SM.
  double memory_bytes_per_clock = 12;   ///< one SM's share of the device memory's bandwidth
  double cache_bytes_per_clock = 32;    ///< from the L2 cache to one SM
  double operand_bytes_per_clock = 20;  ///< the same for the chunks of a GEMM, which all SMs copy at once
  double launch_clocks = 3000;          ///< between two dependent launches
  double short_kernel_launches = 5;     ///< a product that takes less than so many launches always starts early
  double global_latency = 500;          ///< of a load from the L2 cache
  double barrier_clocks = 100;          ///< for which a step's end leaves the SM idle
  double mma_load_clocks = 1.5;         ///< for 32 floats on their way from shared memory into the tensor cores
  double mma_clocks = 1.6;          ///< for one tensor-core instruction, while all four quarters of the SM issue them
  double split_mma_clocks = 2.1;    ///< the same for TF32, with the work of splitting its operands
  double bank_conflict_factor = 2;  ///< on the time of a product whose slots have no padding
  double minor_gradient_share = 0.25;  ///< of the longest weight gradient's time, up to which another takes its tile
  double epilogue_clocks = 2.5;        ///< for one sum in each thread of a warp
  double tile_setup_clocks = 15;       ///< for a warp to find its tile
  double warp_step_clocks = 6;         ///< that each warp pays for a step, even with nothing to do
  double idle_warp_share = 0.75;       ///< of its time that a warp with no tile still costs
  double register_clocks = 0.5;        ///< what a warp's register is worth, for choosing a weight gradient's tile
  double element_clocks = 0.15;        ///< for one slot of one sample, in a step that is no product
  int instructions_per_element = 8;    ///< of an element-wise step, that cost as much as one such element; an estimate
  double update_clocks = 0.5;          ///< for the optimizer to update one weight
  double split_line_floats = 32;     ///< what a cache line that two tiles share costs the optimizer, as further weights
  double copy_clocks = 0.04;         ///< to copy one float of an operand to shared memory
  double window_copy_clocks = 0.07;  ///< the same through a convolution's window
  double spill_clocks = 0.07;        ///< for a sum to pass through shared memory
  double blas_bf16_work_per_clock = 2800;  ///< multiply-adds of one SM in the BLAS
  double block_setup_clocks = 400;         ///< for a thread block to find its tile
  double unfused_overhead = 1.3;      ///< measured times of the groups schedule, over the sum of its modelled kernels
  int max_latency_bound_work = 5000;  ///< up to this, a few small blocks are faster with FMAs than in TF32
  int max_thin_columns = 4;           ///< of a product that may take a thin tile
  int registers_beside_tiles = 48;    ///< of a thread, on top of its sums and operands
  int shared_floats_per_sm = 0;       ///< if that is more than one block may have
  int reserved_shared_floats = 256;   ///< that the driver keeps for each block
  double max_split_floats = 2 << 20;  ///< of scratch for the parts of a weight gradient

  // Tiled fused kernels that stream their weights from global memory.
  double streamed_bytes_per_clock = 128;  ///< of weights that a tiled kernel reads through the L1 cache
  int streamed_bytes_in_flight = 4096;    ///< of weights, that a warp asks for at once from global memory
  int max_streamed_targets = 32;          ///< for a warp, if they are read only once; half as many more in bfloat16
  int min_weights_past_l1 = 16384;        ///< a larger network that is read only once does not go through the L1 cache

  // Fused layers.
  double layer_kernel_overhead = 1.15;  ///< measured times of the generated kernel, over its modelled ones
  double layer_latency = 1350;          ///< for which each step of that kernel waits for its first loads and its stores
  double layer_warp_clocks = 64;        ///< for which each warp occupies the SM in each step, whatever it computes
  double source_round_latency = 150;    ///< for each float4 of sources that a thread loads from the slots
  double round_latency = 140;           ///< for each round of a layer's weights
  double weight_row_clocks = 8;         ///< for a warp to read 16 weights of 8 targets through the L1 cache
  double warp_row_clocks = 30;     ///< that one step takes a warp for each of its rows and groups, if nothing hides it
  int layer_chunk_floats = 16384;  ///< of shared memory for sources that are loaded from the slots
  int registers_beside_layers = 16;  ///< of a thread, on top of its sums and weights; more with mma.sync

  // Direct convolutions.
  double min_convolution_work = 2e8;         ///< of all samples and instances; less is not worth compiling a kernel for
  double min_bf16_convolution_work = 2.5e7;  ///< the same in bfloat16, which gains more
  double quad_epilogue_clocks = 2;           ///< for one sum in each thread of a warp
  double source_copy_clocks = 16;    ///< for a warp to bring a float4 of sources for each thread to shared memory
  double fragment_copy_clocks = 30;  ///< the same for four scattered weights
  double copy_round_latency = 110;   ///< for each such copy of a thread, if it goes through registers to be rounded
  double split_load_clocks = 1.3;    ///< to load 32 floats and split them into TF32 parts
  double saturating_warps = 6;       ///< that are needed to keep an SM busy
  int registers_beside_quads = 48;   ///< of a thread, on top of its sums
  int max_convolution_steps = 28;    ///< that are unrolled

  // Scratch memory.
  std::size_t workspace_floats = std::size_t{120} << 20U;  ///< the most that one launch's activations may take
  int slice_workspace_divisor = 4;                         ///< the slices' gradients may take 1 / this of it

  // Whether instances are interleaved, so that a thread takes an instance.
  int max_register_weights = 176;           ///< weights and gradient that a thread may keep in its 255 registers
  int min_interleaved_warps = 2;            ///< warps of instances, even if all weights fit in registers
  int min_sparse_instances_per_sm = 15;     ///< if they do not, for mostly sparse links
  int min_dense_instances_per_sm = 62;      ///< the same for mostly dense links
  int max_interleaved_links = 512;          ///< dense links in the largest link group
  int min_streaming_instances_per_sm = 31;  ///< with fewer, training gives each instance a block of its own
  int min_rows_to_deinterleave = 32;        ///< but only if an epoch has this many rows

  // Whether lanes go across samples.
  int gemv_launches_per_sm = 32;      ///< inference uses GEMV while an SM's work costs at most this many launches
  int gemv_launches_per_sample = 32;  ///< and one sample's work costs fewer than this many
  int large_training_work = 500000;   ///< from this work on, a network in training counts as large
  int large_inference_work = 100000;  ///< the same in inference
  double gemv_sample_share = 0.15;    ///< of a GEMV's time, that a further sample adds if the weights are on the chip
  int min_samples_large = 4;          ///< in an update, for a large network with fewer instances than SMs
  int min_samples_training = 12;      ///< in an update, for other networks in training
  int min_samples_inference = 8;      ///< in an update, for other networks in inference

  // Whether a pass is fused.
  int max_fused_steps = 128;              ///< a longer kernel takes too long to compile
  int update_steps = 2;                   ///< the weight gradient and the update count as so many steps
  int max_fused_links_training = 8192;    ///< in a dense block over many samples; beyond it the tiled GEMM wins
  int max_fused_links_inference = 24576;  ///< the same in inference, if the largest dense block is a sum
  int min_block_halves_per_sm = 3;        ///< twice the least blocks per SM, if each reads its weights only once
  /// A fused kernel is unrolled up to this work. Compiling takes about a second there, and grows faster than the work.
  std::int64_t unroll_limit = 1200;

  // How a mini-batch is split into slices.
  int threads_per_sm_training = 512;    ///< threads that fill an SM in training
  int threads_per_sm_inference = 2048;  ///< threads that fill an SM in inference
  int microbatches_per_slice = 7;       ///< inference takes more slices than fill the device if each keeps this many
  int max_waves = 4;                    ///< but at most this many waves of blocks
  int unsliced_microbatches_few_samples = 16;  ///< as the next two, with many units and few samples
  int unsliced_microbatches_training = 8;      ///< a fused update of up to this many microbatches is not sliced
  int unsliced_microbatches_inference = 2;     ///< the same in inference with many units
  int unsliced_launches = 8;                   ///< in inference it must also cost less than so many launches
  int max_slices = 512;                        ///< for filling the device
  int max_microbatches_per_slice = 16384;      ///< a longer sum is split anyway, for its accuracy

  // How the unfused schedule splits many samples into chunks.
  int chunk_instances = 64;          ///< instances whose chunks must fit in the workspace together
  int chunk_instances_training = 8;  ///< the same in training, where a whole mini-batch lets the optimizer fuse
  int max_chunk_samples = 65536;     ///< in a chunk
  int blas_tile_targets = 256;       ///< the rows of cuBLAS's tile, for counting waves
  int blas_tile_samples = 128;       ///< the columns of that tile

  // Fused kernels whose lanes go across instances or samples.
  int max_training_columns = 256;     ///< threads in a block, if each takes a whole sample in training
  int max_inference_columns = 128;    ///< the same in inference
  int samples_per_lane_divisor = 64;  ///< a thread takes at most (the mini-batch / this) samples at once
  int max_samples_per_thread = 4;     ///< at once
  int max_warps_per_column = 8;       ///< that share a column's neurons
  int few_blocks_per_sm = 2;          ///< up to so many blocks for each SM, they are made larger to hide latency
  int max_warps_few_blocks = 16;      ///< in such a block
  int max_warps_lone_block = 32;      ///< in a block that has an SM to itself
  int max_tiles_per_thread = 4;       ///< tiles of the weight gradient that a thread keeps in registers
  int load_cost = 3;                  ///< of a shared-memory load in multiply-adds, for choosing those tiles' shape
  int max_spilled_slots = 8192;       ///< activations that a thread may spill, if the user insists on fusing
  int max_slots_wide_block = 2048;    ///< with more of them, a block is one warp

  // Fused kernels whose lanes go across neurons.
  int streamed_weights_per_thread = 16;   ///< keeps enough loads in flight
  int rounded_weights_per_thread = 32;    ///< the same in bfloat16
  int threads_per_rounded_row = 4;        ///< at least, that share a target's weights in bfloat16
  int min_rounded_weights = 1 << 21;      ///< of all instances; with fewer, reading them does not take most of the time
  int register_weights_per_thread = 56;   ///< if the weights stay in registers
  int max_busy_threads = 512;             ///< in a block with weights on chip, since every warp pays for every step
  int targets_per_thread = 8;             ///< with weights in shared memory, before the next two factors
  int threads_factor_few_blocks = 4;      ///< multiplies those threads if the blocks are few
  int threads_factor_many_blocks = 2;     ///< multiplies them otherwise
  std::int64_t min_cluster_links = 8192;  ///< a cluster shares the link blocks of at least this size
  int cluster_links_factor = 4;           ///< and is formed only if one is so many times as large
  int min_cluster_threads = 256;          ///< in each of its thread blocks

  // The generated kernel's shape.
  int cluster_vector_targets = 16;  ///< with this many targets for each block of a cluster, round them up to fours
  int max_rule_batch = 12;          ///< weights whose optimizer state a thread of a tiled kernel loads at once
  int unrolled_register_tile = 16;  ///< targets that a thread sums at once in an unrolled kernel
  int register_tile = 4;            ///< the same in a kernel with loops

  // The generated kernel's registers for each thread, from which its launch bounds follow.
  int registers_per_sm = 65536;
  int max_blocks_per_sm = 32;
  int max_registers = 256;
  int registers_beside_weights = 24;      ///< on top of the weights that a thread holds
  int many_register_activations = 200;    ///< a thread that keeps more activations gets the most
  int registers_private_inference = 128;  ///< with activations in registers, in inference
  int registers_private_training = 168;   ///< with activations in registers, in training
  int few_clusters = 8;                   ///< up to so many clusters count as few
  int registers_few_clusters = 128;       ///< in one of a few clusters
  int registers_many_clusters = 64;       ///< in one of many clusters
  int registers_streaming_gemv = 32;      ///< with lanes across neurons, in many blocks that stream their weights
  int registers_rounded_gemv = 48;        ///< the same in bfloat16
  int registers_gemv = 64;                ///< with lanes across neurons otherwise
  int min_registers_instances = 40;       ///< with activations in shared memory and lanes across instances
  int min_registers_samples = 80;         ///< the same with lanes across samples

  // The unfused schedule's element-wise and per-thread kernels.
  int block_threads = 256;      ///< where the step's size does not decide
  int full_blocks_per_sm = 16;  ///< beyond so many blocks for each SM, a thread takes several items
  int max_light_items = 8;      ///< for a thread, if an item is a move, a float4 or a generic contraction
  int max_heavy_items = 4;      ///< for a thread, if it is an interpreted element or a register tile
  /// Element-wise steps share a launch, in which one block takes all of a column's elements, if that leaves each of its
  /// threads at most so many.
  int max_merged_items = 8;
  int max_vector_columns = 64;  ///< threads along the samples in the float4 kernel

  // The unfused schedule's tiled GEMM and tiled weight gradient.
  int min_tiled_side = 8;              ///< sources of a dense block that is tiled; for the gradient, targets too
  int min_tiled_links = 256;           ///< links of such a block
  int min_blas_side = 512;             ///< sources and targets of a block that goes to BLAS
  int sources_per_split_k = 8;         ///< the least that split-K leaves to a part
  int split_k_blocks_per_sm = 2;       ///< K is split until there are so many
  int max_small_tiled_gradients = 16;  ///< small blocks that each get a tiled launch, so that the optimizer fuses

  // The unfused schedule's kernels for small weight gradients.
  int small_gradient_blocks_per_sm = 8;  ///< the most; the blocks loop over the rest
  int samples_per_gradient_thread = 16;  ///< that a thread adds up for one weight
  int min_threads_per_weight = 8;        ///< that share the sum over samples
  int weights_per_gradient_thread = 8;   ///< with one sample at a time

  // The unfused schedule's GEMV.
  int crowded_loads_per_sm = 4096;   ///< from this many on the device is full, and each thread does more loads
  int vector_loads_per_thread = 4;   ///< float4s along a target's row, while the device is not full
  int row_loads_per_thread = 8;      ///< along a target's row otherwise
  int column_loads_per_thread = 16;  ///< if the weights are stored by source
  int min_column_loads = 8;          ///< split-K leaves such a thread at least this many
  int gemv_threads_per_sm = 512;     ///< split-K grows until there are this many

  // The evolution strategy.
  int draw_blocks_per_sm = 64;     ///< the blocks that draw the particles loop over the rest
  int moments_blocks_per_sm = 32;  ///< a swarm is sliced until there are so many
  int min_moments_terms = 16;      ///< particles that slicing leaves to a thread

  // Batches of different topologies.
  int mixed_units_per_sm = 16;      ///< the samples are sliced to give this many
  int mixed_links_per_thread = 8;   ///< in a step, if there are too few samples to fill a block
  int mixed_threads_per_sm = 1024;  ///< that are launched; their blocks loop over the units
};

}  // namespace fascicle::gpu
