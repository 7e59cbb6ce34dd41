// The formulas of rules.h.
#ifndef FASCICLE_ELEMENT_RULES

enum { WANTS_TOTAL = 1, WANTS_NOISE, WANTS_MIRRORED_NOISE };

// X(name, a bit for each vector that it reads, and for each that it writes, what else it wants)
#define FASCICLE_ELEMENT_RULES(X)             \
  X(forget, 0x1, 0x1, 0)                      \
  X(copy_last, 0x10, 0x1, 0)                  \
  X(exchange, 0x5, 0x5, 0)                    \
  X(keep_better, 0x5, 0x4, 0)                 \
  X(descend_plainly, 0x3, 0x1, 0)             \
  X(descend, 0x3, 0x1, 0)                     \
  X(backprop, 0x7, 0x5, 0)                    \
  X(quickprop, 0xF, 0xD, 0)                   \
  X(rprop, 0xF, 0xD, 0)                       \
  X(adam, 0xF, 0xD, 0)                        \
  X(cg_products, 0xE, 0x0, 0)                 \
  X(cg_direction, 0x7, 0x1C, 0)               \
  X(cg_move, 0x14, 0x1, 0)                    \
  X(swarm_move, 0x17, 0x3, WANTS_NOISE)       \
  X(es_draw, 0x10, 0x3, WANTS_MIRRORED_NOISE) \
  X(add_last, 0x11, 0x1, 0)                   \
  X(es_weigh, 0x2, 0x3, 0)                    \
  X(es_shift, 0x15, 0x1, WANTS_TOTAL)         \
  X(es_adapt, 0x14, 0x4, WANTS_TOTAL)         \
  X(hebb, 0x3, 0x1, 0)                        \
  X(kohonen_mean, 0xB, 0x1, 0)                \
  X(kohonen_moved, 0x5, 0x4, 0)

// X(name)
#define FASCICLE_INSTANCE_RULES(X) \
  X(tick)                          \
  X(inner_start)                   \
  X(inner_cycle)                   \
  X(adam_clock)                    \
  X(cg_beta)                       \
  X(cg_search)                     \
  X(cg_settle)

#define FASCICLE_AS_ELEMENT_RULE(name, reads, writes, wants) name##_rule,
#define FASCICLE_AS_INSTANCE_RULE(name) name##_rule,
enum {
  FASCICLE_ELEMENT_RULES(FASCICLE_AS_ELEMENT_RULE) ELEMENT_RULES,
  FASCICLE_INSTANCE_RULES(FASCICLE_AS_INSTANCE_RULE)
};

// Each trainer's rows of scalars.
enum { BACKPROP_MOMENTUM = OWN_SCALARS, BACKPROP_DECAY, BACKPROP_EPSILON, BACKPROP_NEEDED };
enum { QUICKPROP_MU = OWN_SCALARS, QUICKPROP_DECAY, QUICKPROP_SAMPLES };
enum { RPROP_INCREASE = OWN_SCALARS, RPROP_DECREASE, RPROP_FIRST, RPROP_MIN, RPROP_MAX, RPROP_DECAY };
enum { ADAM_BETA1 = OWN_SCALARS, ADAM_BETA2, ADAM_DECAY, ADAM_FALL, ADAM_SEEN1, ADAM_SEEN2, ADAM_NOW, ADAM_LAPS };
enum { CG_LIU_STOREY = AGAIN, CG_RESTART, CG_BETA = OWN_SCALARS, CG_NORM, CG_TURN, CG_ALONG };
enum { CG_LAST_NORM = CG_ALONG + 1, CG_SLOPE, CG_START, CG_TRIED, CG_BEST, CG_LOWEST, CG_REACH = RATE };
enum { SWARM_OMEGA = OWN_SCALARS, SWARM_PHI_P, SWARM_PHI_G, SWARM_CLAMP };
enum { ES_PLACE = OWN_SCALARS, ES_PARTICLES, ES_ADAPTATION };
enum { HEBB_PATTERNS = OWN_SCALARS };
enum { KOHONEN_RATE = OWN_SCALARS, KOHONEN_RADIUS, KOHONEN_EPSILON, KOHONEN_MOVED };

#endif
