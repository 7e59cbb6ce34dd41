// An example of what the generator in gpu/fused/ writes ahead of fused.h. It is never compiled into a kernel: it stands
// in for the generated text when an editor reads fused.h on its own.

#ifndef FASCICLE_KERNELS_GENERATED_H
#define FASCICLE_KERNELS_GENERATED_H

#define LANES 1
#define LANES_ACROSS_NEURONS 0
#define COLUMNS 32
#define THREADS_PER_COLUMN 1
#define CLUSTER_SIZE 1
#define SAMPLES_PER_LANE 1
#define MICROBATCH 32
#define MIN_BLOCKS_PER_SM 12
#define SYNC_UNIT() SYNC_THREADS()
#define UNROLLED 1
#define MAX_TARGETS 3
#define SLOT_SPACE
#define SLOTS_IN_REGISTERS 1
#define SLOTS 24
#define SAMPLE_STRIDE 1
#define WEIGHT_SPACE SHARED
#define WEIGHTS_IN_REGISTERS 0
#define WEIGHTS_IN_SHARED 1
#define VECTOR_FLOATS 16
#define REGISTER_WEIGHTS 0
#define TABLE_SPACE GLOBAL const
#define KNOWN_TABLES tables
#define PITCH 36
#define SLOT_FLOATS 576
#define SHARED_FLOATS 640
#define HAS_FORWARD 0
#define LEARNS 1
#define CHANGES_WEIGHTS 1
#define LONG_SUM_CHUNK 0
#define LOSS_SUMS -1
#define RUNNING -1
#define WEIGHT_GRAD_SLOTS 16
#define TILED 0
#define FUSED_LAYERS 0
#define WARPGROUPS 0
#define LAYERS_IN_BF16 0
#define STREAMS_WEIGHTS 0
#define PREFERS_FMA 0
#define READS_WEIGHTS_ONCE 0
#define STREAMS_BF16 0
#define GRADIENT_SUMS 0
#define RULE_BATCH 1
#define TILES 2
#define TILE_ACROSS 4
#define TILE_ROUNDS 1
#define FIRST_TILE 0

#include "gpu/kernels/common.h"

PassArgs constant_args(PassArgs args);
void prepare_steps(const ThreadContext* ctx, const float* register_weights, float scale);
void start_steps(const ThreadContext* ctx, const float* register_weights, float scale);
void forward_steps(const ThreadContext* ctx, const float* register_weights, float scale);
void finish_steps(const ThreadContext* ctx, const float* register_weights, float scale);
void backward_steps(const ThreadContext* ctx, const float* register_weights, float scale);
void load_all_register_weights(const ThreadContext* ctx, float* register_weights);
void weight_grad_steps(const ThreadContext* ctx, Team all, WEIGHT_SPACE float* to, float scale);
void apply_rules(const ThreadContext* ctx, Team all, RuleVectors v);

#endif
