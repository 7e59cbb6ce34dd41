// The built-in kernels: all that run without generated text.

#ifndef FASCICLE_KERNELS_BUILTIN_H
#define FASCICLE_KERNELS_BUILTIN_H

#include "gpu/kernels/between.h"
#include "gpu/kernels/groups.h"
#include "gpu/kernels/mixed.h"
#include "gpu/kernels/panels.h"
#include "gpu/kernels/quads.h"
#include "gpu/kernels/sheets.h"

#endif
