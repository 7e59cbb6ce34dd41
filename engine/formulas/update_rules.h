// The optimizers' update rules, as branch-free C over `real`. update_rule_list.h lists them.
//
// An element rule sees one position of an instance's vectors as v, and the instance's scalars as k. An instance rule
// changes k. update_rule_list.h names the indices of both.

#ifndef FASCICLE_FORMULAS_UPDATE_RULES_H
#define FASCICLE_FORMULAS_UPDATE_RULES_H

#include "engine/formulas/activations.h"
#include "engine/formulas/dialect.h"
#include "engine/formulas/steps.h"
#include "engine/formulas/update_rule_list.h"

typedef struct {
  real v[VECTORS];
  real noise[2];   // uniform in [0, 1)
  real sum[SUMS];  // running totals over the instance's elements
} Element;

FORMULA real sign_of(real x) { return where(is_less(lit(0), x), lit(1), where(is_less(x, lit(0)), lit(-1), x)); }

FORMULA void forget(Element* e, const real* k) {
  e->v[FORGET_STATE] = where(is_equal(k[FORGET_WANTED], lit(0)), e->v[FORGET_STATE], lit(0));
}

FORMULA void copy_last(Element* e, const real* k) {
  (void)k;
  e->v[WEIGHT] = e->v[LAST_VECTOR];
}

FORMULA void exchange(Element* e, const real* k) {
  (void)k;
  const real first = e->v[WEIGHT];
  e->v[WEIGHT] = e->v[BEST_WEIGHT];
  e->v[BEST_WEIGHT] = first;
}

FORMULA void keep_better(Element* e, const real* k) {
  e->v[BEST_WEIGHT] = where(is_less(k[LOSS], k[RECORD]), e->v[WEIGHT], e->v[BEST_WEIGHT]);
}

FORMULA void descend_plainly(Element* e, const real* k) { e->v[WEIGHT] = e->v[WEIGHT] - k[RATE] * e->v[GRADIENT]; }

FORMULA void tick(real* k) { k[CLOCK] = k[CLOCK] + lit(1); }

// Backprop (SGD). AGAIN is 1 until the inner cycle, which repeats an update, finds the loss below epsilon or NaN.

FORMULA void inner_start(real* k) { k[BACKPROP_NEEDED] = lit(0); }

FORMULA void inner_cycle(real* k) {
  k[AGAIN] = where(is_less(k[LOSS], k[BACKPROP_EPSILON]), lit(0), where(is_equal(k[LOSS], k[LOSS]), lit(1), lit(0)));
  k[BACKPROP_NEEDED] = maximum(k[BACKPROP_NEEDED], k[AGAIN]);
}

FORMULA void descend(Element* e, const real* k) {
  e->v[WEIGHT] = e->v[WEIGHT] - k[RATE] * (e->v[GRADIENT] + k[BACKPROP_DECAY] * e->v[WEIGHT]);
}

FORMULA void backprop(Element* e, const real* k) {
  const real step =
      k[BACKPROP_MOMENTUM] * e->v[BACKPROP_STEP] - k[RATE] * (e->v[GRADIENT] + k[BACKPROP_DECAY] * e->v[WEIGHT]);
  e->v[WEIGHT] = where(is_equal(k[AGAIN], lit(0)), e->v[WEIGHT], e->v[WEIGHT] + step);
  e->v[BACKPROP_STEP] = where(is_equal(k[AGAIN], lit(0)), e->v[BACKPROP_STEP], step);
}

// Quickprop. Its state is the last step and the last slope, which is the negated gradient.

FORMULA void quickprop(Element* e, const real* k) {
  const real slope = negated(k[QUICKPROP_SAMPLES] * e->v[GRADIENT] + k[QUICKPROP_DECAY] * e->v[WEIGHT]);
  const real plain = k[RATE] / k[QUICKPROP_SAMPLES] * slope;
  const real way = sign_of(e->v[QUICKPROP_STEP]);
  const real mu = k[QUICKPROP_MU];
  const real parabola = where(is_equal(e->v[QUICKPROP_SLOPE], slope), lit(0),
                              e->v[QUICKPROP_STEP] * slope / (e->v[QUICKPROP_SLOPE] - slope));
  const real jump = where(is_less(way * mu / (lit(1) + mu) * e->v[QUICKPROP_SLOPE], way * slope),
                          mu * e->v[QUICKPROP_STEP], parabola);
  const real step = where(is_less(lit(0.001F), absolute(e->v[QUICKPROP_STEP])),
                          jump + where(is_less(way * slope, lit(0)), lit(0), plain), plain);
  e->v[WEIGHT] = clamped(e->v[WEIGHT] + step, lit(-1500), lit(1500));
  e->v[QUICKPROP_STEP] = step;
  e->v[QUICKPROP_SLOPE] = slope;
}

// iRprop-. Its state is the step size, which is 0 before the first update, and the last gradient's sign.

FORMULA void rprop(Element* e, const real* k) {
  const real way = sign_of(e->v[GRADIENT] + k[RPROP_DECAY] * e->v[WEIGHT]);
  const real agreement = way * e->v[RPROP_SIGN];
  const real last = where(is_equal(e->v[RPROP_STEP], lit(0)), k[RPROP_FIRST], e->v[RPROP_STEP]);
  const real shrunk = where(is_less(agreement, lit(0)), maximum(last * k[RPROP_DECREASE], k[RPROP_MIN]), last);
  e->v[RPROP_STEP] = where(is_less(lit(0), agreement), minimum(last * k[RPROP_INCREASE], k[RPROP_MAX]), shrunk);
  e->v[RPROP_SIGN] = where(is_less(agreement, lit(0)), lit(0), way);
  e->v[WEIGHT] = e->v[WEIGHT] - e->v[RPROP_SIGN] * e->v[RPROP_STEP];
}

// Adam with decoupled weight decay. ADAM_SEEN1 and ADAM_SEEN2 hold the bias corrections 1 - beta^t. They are updated in
// that form because they start near 0, where subtracting from 1 would lose digits.

FORMULA void adam_clock(real* k) {
  const real lap = lit(4096);  // the step count is LAPS * lap + CLOCK, since one float cannot count past 2^24
  k[ADAM_NOW] = k[RATE] * maximum(lit(1) - k[ADAM_FALL] * (k[ADAM_LAPS] * lap + k[CLOCK]), lit(0));
  k[CLOCK] = k[CLOCK] + lit(1);
  k[ADAM_LAPS] = k[ADAM_LAPS] + where(is_equal(k[CLOCK], lap), lit(1), lit(0));
  k[CLOCK] = where(is_equal(k[CLOCK], lap), lit(0), k[CLOCK]);
  k[ADAM_SEEN1] = k[ADAM_BETA1] * k[ADAM_SEEN1] + (lit(1) - k[ADAM_BETA1]);
  k[ADAM_SEEN2] = k[ADAM_BETA2] * k[ADAM_SEEN2] + (lit(1) - k[ADAM_BETA2]);
}

FORMULA void adam(Element* e, const real* k) {
  const real g = e->v[GRADIENT];
  e->v[ADAM_MOMENT1] = k[ADAM_BETA1] * e->v[ADAM_MOMENT1] + (lit(1) - k[ADAM_BETA1]) * g;
  e->v[ADAM_MOMENT2] = k[ADAM_BETA2] * e->v[ADAM_MOMENT2] + (lit(1) - k[ADAM_BETA2]) * g * g;
  const real spread = square_root(e->v[ADAM_MOMENT2] * reciprocal(k[ADAM_SEEN2])) + lit(1e-8F);
  const real pull = e->v[ADAM_MOMENT1] * reciprocal(k[ADAM_SEEN1] * spread);
  e->v[WEIGHT] = e->v[WEIGHT] - k[ADAM_NOW] * (pull + k[ADAM_DECAY] * e->v[WEIGHT]);
}

// Conjugate gradients. CG_DIRECTION is the search direction p, and CG_ORIGIN is where the line search began. CLOCK
// counts the steps left until a restart. CG_TRIED, CG_BEST and CG_REACH are step lengths along p: the current trial,
// the best one so far, and the next search's first.

// Adds up the three dot products that become CG_NORM, CG_TURN and CG_ALONG.
FORMULA void cg_products(Element* e, const real* k) {
  (void)k;
  e->sum[0] = e->sum[0] + e->v[GRADIENT] * e->v[GRADIENT];
  e->sum[1] = e->sum[1] + e->v[GRADIENT] * (e->v[GRADIENT] - e->v[CG_LAST_GRADIENT]);
  e->sum[2] = e->sum[2] + e->v[GRADIENT] * e->v[CG_DIRECTION];
}

FORMULA void cg_beta(real* k) {
  const real norm = k[CG_NORM];
  // Liu and Storey divide by -p.g of the last gradient, which is the negated slope at the last search's start.
  const real wanted = k[CG_TURN] / where(is_equal(k[CG_LIU_STOREY], lit(0)), k[CG_LAST_NORM], negated(k[CG_SLOPE]));
  const real slope = wanted * k[CG_ALONG] - norm;
  const real left = where(is_less(slope, lit(0)), where(is_less(lit(-1e30F), slope), k[CLOCK], lit(0)), lit(0));
  k[CG_BETA] = where(is_less(lit(0), left), wanted, lit(0));
  k[CG_SLOPE] = where(is_less(lit(0), left), slope, negated(norm));
  k[CLOCK] = where(is_less(lit(0), left), left, k[CG_RESTART]) - lit(1);
  k[CG_LAST_NORM] = norm;
  k[CG_START] = k[LOSS];
  k[CG_LOWEST] = k[LOSS];
  k[CG_BEST] = lit(0);
  k[CG_TRIED] = k[CG_REACH];
}

FORMULA void cg_direction(Element* e, const real* k) {
  e->v[CG_DIRECTION] = k[CG_BETA] * e->v[CG_DIRECTION] - e->v[GRADIENT];
  e->v[CG_LAST_GRADIENT] = e->v[GRADIENT];
  e->v[CG_ORIGIN] = e->v[WEIGHT];
}

FORMULA void cg_move(Element* e, const real* k) { e->v[WEIGHT] = e->v[CG_ORIGIN] + k[CG_TRIED] * e->v[CG_DIRECTION]; }

// Records a trial of the line search. The next is at the minimum of the parabola that fits the loss and slope at the
// origin and this trial's loss.
FORMULA void cg_search(real* k) {
  const real tried = k[CG_TRIED];
  k[CG_BEST] = where(is_less(k[LOSS], k[CG_LOWEST]), tried, k[CG_BEST]);
  k[CG_LOWEST] = where(is_less(k[LOSS], k[CG_LOWEST]), k[LOSS], k[CG_LOWEST]);
  const real bend = k[LOSS] - k[CG_START] - k[CG_SLOPE] * tried;
  const real unbent = where(is_less(k[LOSS], k[CG_START]), lit(4), lit(0.1F));
  const real factor = where(is_less(lit(0), bend), lit(-0.5F) * k[CG_SLOPE] * tried / bend, unbent);
  k[CG_TRIED] = tried * clamped(factor, lit(0.1F), lit(4));
}

// Ends the line search at its best trial. If none improved on the origin, the next search restarts along -g with a
// shorter step.
FORMULA void cg_settle(real* k) {
  k[CG_REACH] = clamped(where(is_less(lit(0), k[CG_BEST]), k[CG_BEST], k[CG_TRIED]), lit(1e-30F), lit(1e6F));
  k[CLOCK] = where(is_less(lit(0), k[CG_BEST]), k[CLOCK], lit(0));
  k[CG_TRIED] = k[CG_BEST];
}

// Particle swarm. BEST_WEIGHT is the particle's best position, and SWARM_BEST its swarm's.

FORMULA void swarm_move(Element* e, const real* k) {
  const real pulled = k[SWARM_OMEGA] * e->v[SWARM_VELOCITY] +
                      k[SWARM_PHI_P] * e->noise[0] * (e->v[BEST_WEIGHT] - e->v[WEIGHT]) +
                      k[SWARM_PHI_G] * e->noise[1] * (e->v[SWARM_BEST] - e->v[WEIGHT]);
  e->v[SWARM_VELOCITY] = clamped(pulled, negated(k[SWARM_CLAMP]), k[SWARM_CLAMP]);
  e->v[WEIGHT] = e->v[WEIGHT] + e->v[SWARM_VELOCITY];
}

// The evolution strategy. A particle's ES_OFFSET is its distance from the centre, in standard deviations.

// Draws a Gaussian offset by the Box-Muller method. It needs `absolute`, since a GPU's logarithm near 1 has either
// sign.
FORMULA void es_draw(Element* e, const real* k) {
  (void)k;
  e->v[ES_OFFSET] = square_root(lit(2) * absolute(logarithm(lit(1) - e->noise[0]))) * sine_of_turns(e->noise[1]);
  e->v[WEIGHT] = e->v[ES_OFFSET] * e->v[ES_CENTRE_DEVIATION] + e->v[ES_CENTRE];
}

// A particle's weights in the MomentsArgs sums that give ES_SHIFT and ES_GROWTH. Its merit falls linearly with its
// rank. With an ES_UTILITY_SCALE it is the utility of natural evolution strategies, which favours the very best.
FORMULA void es_weigh(real* k) {
  const real linear = (lit(1) - lit(2) * k[ES_FITNESS_RANK] / (k[ES_PARTICLES] - lit(1))) * lit(2) / k[ES_PARTICLES];
  const real lead = logarithm((lit(0.5F) * k[ES_PARTICLES] + lit(1)) / (k[ES_FITNESS_RANK] + lit(1)));
  const real utility = maximum(lead, lit(0)) * k[ES_UTILITY_SCALE] - lit(1) / k[ES_PARTICLES];
  const real merit = where(is_less(lit(0), k[ES_UTILITY_SCALE]), utility, linear);
  k[ES_SHIFT_WEIGHT] = k[RATE] * merit;
  k[ES_GROWTH_WEIGHT] = k[ES_ADAPTATION] * merit;
}

FORMULA void es_update(Element* e, const real* k) {
  (void)k;
  e->v[WEIGHT] = e->v[WEIGHT] + e->v[ES_DEVIATION] * e->v[ES_SHIFT];
  e->v[ES_DEVIATION] = e->v[ES_DEVIATION] * exponential(clamped(e->v[ES_GROWTH], lit(-0.2F), lit(0.2F)));
}

FORMULA void keep_within(Element* e, const real* k) {
  (void)k;
  e->v[WEIGHT] = clamped(e->v[WEIGHT], e->v[LOWER_BOUND], e->v[UPPER_BOUND]);
}

// Hebb. The gradient is a mean of products that are -1 or 1, so their sum is an integer and can be rounded to one.
FORMULA void hebb(Element* e, const real* k) { e->v[WEIGHT] = round_nearest(k[HEBB_PATTERNS] * e->v[GRADIENT]); }

// Kohonen's batch map. A weight becomes the mean of the samples, each weighted by the neighbourhood function (its
// pull).

FORMULA void kohonen_mean(Element* e, const real* k) {
  (void)k;
  e->v[WEIGHT] = where(is_less(lit(1e-30F), e->v[KOHONEN_PULL_SUM]), e->v[KOHONEN_SAMPLE_SUM] / e->v[KOHONEN_PULL_SUM],
                       e->v[WEIGHT]);
}

FORMULA void kohonen_moved(Element* e, const real* k) {
  e->sum[0] = e->sum[0] +
              where(is_less(k[KOHONEN_EPSILON], absolute(e->v[WEIGHT] - e->v[KOHONEN_LAST_WEIGHT])), lit(1), lit(0));
  e->v[KOHONEN_LAST_WEIGHT] = e->v[WEIGHT];
}

#endif
