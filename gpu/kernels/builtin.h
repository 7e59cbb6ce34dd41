// The built-in kernels. They take their sizes as arguments, so they need no generated code.

#ifndef FASCICLE_KERNELS_BUILTIN_H
#define FASCICLE_KERNELS_BUILTIN_H

#include "gpu/kernels/contract_non_sum.h"
#include "gpu/kernels/contract_vec4.h"
#include "gpu/kernels/gemm_kernels.h"
#include "gpu/kernels/mixed_batch_kernel.h"
#include "gpu/kernels/moments.h"
#include "gpu/kernels/pooling.h"
#include "gpu/kernels/selection.h"
#include "gpu/kernels/sort.h"
#include "gpu/kernels/step_kernels.h"
#include "gpu/kernels/utility_kernels.h"

#endif
