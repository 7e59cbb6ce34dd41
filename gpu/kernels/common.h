// The functions that the built-in kernels and the generated fused kernel share.

#ifndef FASCICLE_KERNELS_COMMON_H
#define FASCICLE_KERNELS_COMMON_H

#include "gpu/kernels/crew.h"
#include "gpu/kernels/folds.h"
#include "gpu/kernels/maps.h"
#include "gpu/kernels/moves.h"
#include "gpu/kernels/outer.h"
#include "gpu/kernels/worker.h"

#endif
