// The formulas, compiled with `real` as a float. The dialect and the Column must be defined ahead of them.

#ifndef FASCICLE_KERNELS_FORMULAS_H
#define FASCICLE_KERNELS_FORMULAS_H

#include "gpu/kernels/column.h"

#include "engine/formulas/activations.h"
#include "engine/formulas/arithmetic.h"
#include "engine/formulas/contractions.h"
#include "engine/formulas/distortion.h"
#include "engine/formulas/indexing.h"
#include "engine/formulas/neurons.h"
#include "engine/formulas/pools.h"
#include "engine/formulas/random.h"
#include "engine/formulas/steps.h"
#include "engine/formulas/update_rules.h"

#endif
