// Lists the rules of update_rules.h, and names the vectors and the rows of scalars that each uses.

#ifndef FASCICLE_FORMULAS_UPDATE_RULE_LIST_H
#define FASCICLE_FORMULAS_UPDATE_RULE_LIST_H

#include "engine/formulas/steps.h"

enum { WANTS_NOISE = 1, WANTS_MIRRORED_NOISE };
#define WANTS_ANY_NOISE(wants) ((wants) == WANTS_NOISE || (wants) == WANTS_MIRRORED_NOISE)

// The vectors that rules see, numbered in the order in which a trainer adds them. Only the last two can belong to
// another population, such as a particle's swarm.
enum { WEIGHT = 0, GRADIENT = 1, BEST_WEIGHT = 2, LAST_VECTOR = VECTORS - 1 };
enum { FORGET_STATE = 0 };
enum { BACKPROP_STEP = 2 };
enum { QUICKPROP_STEP = 2, QUICKPROP_SLOPE };
enum { RPROP_STEP = 2, RPROP_SIGN };
enum { ADAM_MOMENT1 = 2, ADAM_MOMENT2 };
enum { CG_DIRECTION = 2, CG_LAST_GRADIENT, CG_ORIGIN };
enum { SWARM_VELOCITY = 1, SWARM_BEST = LAST_VECTOR };
enum { ES_OFFSET = 1, ES_CENTRE = LAST_VECTOR - 1, ES_CENTRE_DEVIATION };  // as a particle sees them
enum { ES_SHIFT = 1, ES_DEVIATION, ES_GROWTH };                            // as the centre sees them
enum { LOWER_BOUND = LAST_VECTOR - 1, UPPER_BOUND };
enum { KOHONEN_SAMPLE_SUM = 1, KOHONEN_LAST_WEIGHT, KOHONEN_PULL_SUM };

#define BIT_OF(vector) (1 << (vector))

// X(name, the vectors that it reads, those that it writes, a WANTS_ value or 0)
#define FASCICLE_ELEMENT_RULES(X)                                                                                   \
  X(forget, BIT_OF(FORGET_STATE), BIT_OF(FORGET_STATE), 0)                                                          \
  X(copy_last, BIT_OF(LAST_VECTOR), BIT_OF(WEIGHT), 0)                                                              \
  X(exchange, BIT_OF(WEIGHT) | BIT_OF(BEST_WEIGHT), BIT_OF(WEIGHT) | BIT_OF(BEST_WEIGHT), 0)                        \
  X(keep_better, BIT_OF(WEIGHT) | BIT_OF(BEST_WEIGHT), BIT_OF(BEST_WEIGHT), 0)                                      \
  X(descend_plainly, BIT_OF(WEIGHT) | BIT_OF(GRADIENT), BIT_OF(WEIGHT), 0)                                          \
  X(descend, BIT_OF(WEIGHT) | BIT_OF(GRADIENT), BIT_OF(WEIGHT), 0)                                                  \
  X(backprop, BIT_OF(WEIGHT) | BIT_OF(GRADIENT) | BIT_OF(BACKPROP_STEP), BIT_OF(WEIGHT) | BIT_OF(BACKPROP_STEP), 0) \
  X(quickprop, BIT_OF(WEIGHT) | BIT_OF(GRADIENT) | BIT_OF(QUICKPROP_STEP) | BIT_OF(QUICKPROP_SLOPE),                \
    BIT_OF(WEIGHT) | BIT_OF(QUICKPROP_STEP) | BIT_OF(QUICKPROP_SLOPE), 0)                                           \
  X(rprop, BIT_OF(WEIGHT) | BIT_OF(GRADIENT) | BIT_OF(RPROP_STEP) | BIT_OF(RPROP_SIGN),                             \
    BIT_OF(WEIGHT) | BIT_OF(RPROP_STEP) | BIT_OF(RPROP_SIGN), 0)                                                    \
  X(adam, BIT_OF(WEIGHT) | BIT_OF(GRADIENT) | BIT_OF(ADAM_MOMENT1) | BIT_OF(ADAM_MOMENT2),                          \
    BIT_OF(WEIGHT) | BIT_OF(ADAM_MOMENT1) | BIT_OF(ADAM_MOMENT2), 0)                                                \
  X(cg_products, BIT_OF(GRADIENT) | BIT_OF(CG_DIRECTION) | BIT_OF(CG_LAST_GRADIENT), 0, 0)                          \
  X(cg_direction, BIT_OF(WEIGHT) | BIT_OF(GRADIENT) | BIT_OF(CG_DIRECTION),                                         \
    BIT_OF(CG_DIRECTION) | BIT_OF(CG_LAST_GRADIENT) | BIT_OF(CG_ORIGIN), 0)                                         \
  X(cg_move, BIT_OF(CG_DIRECTION) | BIT_OF(CG_ORIGIN), BIT_OF(WEIGHT), 0)                                           \
  X(swarm_move, BIT_OF(WEIGHT) | BIT_OF(SWARM_VELOCITY) | BIT_OF(BEST_WEIGHT) | BIT_OF(SWARM_BEST),                 \
    BIT_OF(WEIGHT) | BIT_OF(SWARM_VELOCITY), WANTS_NOISE)                                                           \
  X(es_draw, BIT_OF(ES_CENTRE) | BIT_OF(ES_CENTRE_DEVIATION), BIT_OF(WEIGHT) | BIT_OF(ES_OFFSET),                   \
    WANTS_MIRRORED_NOISE)                                                                                           \
  X(es_update, BIT_OF(WEIGHT) | BIT_OF(ES_SHIFT) | BIT_OF(ES_DEVIATION) | BIT_OF(ES_GROWTH),                        \
    BIT_OF(WEIGHT) | BIT_OF(ES_DEVIATION), 0)                                                                       \
  X(hebb, BIT_OF(WEIGHT) | BIT_OF(GRADIENT), BIT_OF(WEIGHT), 0)                                                     \
  X(kohonen_mean, BIT_OF(WEIGHT) | BIT_OF(KOHONEN_SAMPLE_SUM) | BIT_OF(KOHONEN_PULL_SUM), BIT_OF(WEIGHT), 0)        \
  X(kohonen_moved, BIT_OF(WEIGHT) | BIT_OF(KOHONEN_LAST_WEIGHT), BIT_OF(KOHONEN_LAST_WEIGHT), 0)                    \
  X(keep_within, BIT_OF(WEIGHT) | BIT_OF(LOWER_BOUND) | BIT_OF(UPPER_BOUND), BIT_OF(WEIGHT), 0)

// X(name)
#define FASCICLE_INSTANCE_RULES(X) \
  X(tick)                          \
  X(inner_start)                   \
  X(inner_cycle)                   \
  X(adam_clock)                    \
  X(cg_beta)                       \
  X(cg_search)                     \
  X(cg_settle)                     \
  X(es_weigh)

#define FASCICLE_AS_ELEMENT_RULE(name, reads, writes, wants) name##_rule,
#define FASCICLE_AS_INSTANCE_RULE(name) name##_rule,
enum {
  FASCICLE_ELEMENT_RULES(FASCICLE_AS_ELEMENT_RULE) ELEMENT_RULES,
  FASCICLE_INSTANCE_RULES(FASCICLE_AS_INSTANCE_RULE)
};

// Each trainer's rows of scalars. Checkpoints store the rows by number, so add new ones at the end.
enum { FORGET_WANTED = 0 };
enum { BACKPROP_MOMENTUM = OWN_SCALARS, BACKPROP_DECAY, BACKPROP_EPSILON, BACKPROP_NEEDED };
enum { QUICKPROP_MU = OWN_SCALARS, QUICKPROP_DECAY, QUICKPROP_SAMPLES };
enum { RPROP_INCREASE = OWN_SCALARS, RPROP_DECREASE, RPROP_FIRST, RPROP_MIN, RPROP_MAX, RPROP_DECAY };
enum { ADAM_BETA1 = OWN_SCALARS, ADAM_BETA2, ADAM_DECAY, ADAM_FALL, ADAM_SEEN1, ADAM_SEEN2, ADAM_NOW, ADAM_LAPS };
// Conjugate gradients needs more rows than a trainer owns. It has no rate and none of the features that use rows 2 and
// 3, so it takes those rows too.
enum { CG_REACH = 1, CG_LIU_STOREY = 2, CG_RESTART = 3 };
enum {
  CG_BETA = OWN_SCALARS,
  CG_NORM,
  CG_TURN,
  CG_ALONG,
  CG_LAST_NORM,
  CG_SLOPE,
  CG_START,
  CG_TRIED,
  CG_BEST,
  CG_LOWEST
};
enum { SWARM_OMEGA = OWN_SCALARS, SWARM_PHI_P, SWARM_PHI_G, SWARM_CLAMP };
enum {
  ES_FITNESS_RANK = OWN_SCALARS,
  ES_PARTICLES,
  ES_ADAPTATION,
  ES_SHIFT_WEIGHT,
  ES_GROWTH_WEIGHT,
  ES_UTILITY_SCALE
};
enum { HEBB_PATTERNS = OWN_SCALARS };
// KOHONEN_FALL is one epoch's fraction of the training.
enum { KOHONEN_FALL = 3, KOHONEN_RATE = OWN_SCALARS, KOHONEN_RADIUS, KOHONEN_EPSILON, KOHONEN_MOVED };

#endif
