// The built-in kernels: all that run without generated text.

#ifndef FASCICLE_KERNELS_BUILTIN_H
#define FASCICLE_KERNELS_BUILTIN_H

#include "gpu/kernels/contract_vec4.h"
#include "gpu/kernels/gemm_tiled.h"
#include "gpu/kernels/mixed_batch_kernel.h"
#include "gpu/kernels/step_kernels.h"
#include "gpu/kernels/utility_kernels.h"
#include "gpu/kernels/weight_grad_tiled.h"

#endif
