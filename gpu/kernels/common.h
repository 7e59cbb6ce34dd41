// The functions that the built-in kernels and the generated fused kernel share.

#ifndef FASCICLE_KERNELS_COMMON_H
#define FASCICLE_KERNELS_COMMON_H

#include "gpu/kernels/cluster.h"
#include "gpu/kernels/contract.h"
#include "gpu/kernels/gemv.h"
#include "gpu/kernels/optimizer.h"
#include "gpu/kernels/pointwise.h"
#include "gpu/kernels/thread_context.h"
#include "gpu/kernels/tiled_steps.h"
#include "gpu/kernels/weight_grad.h"

#endif
