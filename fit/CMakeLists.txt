fascicle_part(fit
  SOURCES calibration.cpp cross_validation.cpp features.cpp fit.cpp held_out.cpp importance.cpp members.cpp recipe.cpp
  USES engine formats train)
