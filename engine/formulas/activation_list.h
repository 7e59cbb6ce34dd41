// X(name, its parameters with their defaults). The formula is name_at in activations.h.

#ifndef FASCICLE_FORMULAS_ACTIVATION_LIST_H
#define FASCICLE_FORMULAS_ACTIVATION_LIST_H

#define FASCICLE_ACTIVATIONS(X)             \
  X(linear, "slope=1")                      \
  X(relu, "slope=1")                        \
  X(leaky_relu, "slope=1 leak=0.01")        \
  X(sigmoid, "slope=1")                     \
  X(tanh, "slope=1")                        \
  X(step, "low=0 high=1 radius=-1")         \
  X(ramp, "low=0 high=1 from=-1 to=1")      \
  X(gaussian, "width=1 low=0 high=1")       \
  X(stepwise, "slope=1 low=0 high=1")       \
  X(elliot, "slope=1 low=0 high=1")         \
  X(sine, "slope=1 low=-1 high=1")          \
  X(cosine, "slope=1 low=-1 high=1")        \
  X(swish, "slope=1")                       \
  X(trapezoid, "a=-2 b=-0.5 c=0.5 d=2")     \
  X(pi, "a=-2 b=-0.5 c=0.5 d=2")            \
  X(gaussian2, "rise=1 from=0 fall=1 to=0") \
  X(bell, "width=1 steepness=2 centre=0")   \
  X(cutoff, "slope=1 least=0 otherwise=0")  \
  X(inverse, "least=1")                     \
  X(elu, "alpha=1 scale=1")                 \
  X(softplus, "slope=1")                    \
  X(reciprocal, "slope=1")                  \
  X(log, "least=1e-7")                      \
  X(exp, "slope=1")                         \
  X(abs, "slope=1")                         \
  X(square, "slope=1")                      \
  X(cube, "slope=1")

#endif
