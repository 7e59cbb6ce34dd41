// An example of what gpu/fused/generator.cpp writes ahead of fused.h. It is never compiled into a kernel: it stands in
// for the generated text when an editor reads fused.h on its own.

#ifndef FASCICLE_KERNELS_GENERATED_H
#define FASCICLE_KERNELS_GENERATED_H

#define LANES 1
#define LANES_ACROSS_NEURONS 0
#define COLUMNS 32
#define TEAM 1
#define CREW 1
#define DEPTH 1
#define TURN 32
#define LEAST_GROUPS 12
#define GROUP_BARRIER() BARRIER()
#define UNROLLED 1
#define MOST_TARGETS 3
#define SIGNALS
#define SIGNALS_IN_THREAD 1
#define SLOTS 24
#define DEPTH_STEP 1
#define WEIGHTS LOCAL
#define WEIGHTS_IN_THREAD 0
#define WEIGHTS_IN_LOCAL 1
#define VECTOR_FLOATS 16
#define HELD 0
#define TABLES GLOBAL const
#define KNOWN_TABLES tables
#define PITCH 36
#define SIGNAL_FLOATS 576
#define LOCAL_FLOATS 640
#define HAS_FORWARD 0
#define LEARNS 1
#define CHANGES_WEIGHTS 1
#define TALLIES -1
#define OUTER_SLOTS 16
#define TILES 2
#define TILE_ACROSS 4
#define TILE_ROUNDS 1
#define FIRST_TILE 0

#include "gpu/kernels/common.h"

Job known_job(Job job);
void prepare_steps(const Worker* w, const float* held, float scale);
void start_steps(const Worker* w, const float* held, float scale);
void forward_steps(const Worker* w, const float* held, float scale);
void finish_steps(const Worker* w, const float* held, float scale);
void backward_steps(const Worker* w, const float* held, float scale);
void hold_steps(const Worker* w, float* held);
void outer_steps(const Worker* w, Team all, WEIGHTS float* to, float scale);
void update_maps(const Worker* w, Team all, Vectors v);

#endif
