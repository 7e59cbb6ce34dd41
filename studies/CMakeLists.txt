# Whole experiments, which reach the engine through the public API alone.
add_library(fascicle-studies STATIC
  digit_head.cpp digit_reconstruction.cpp digit_set.cpp digits.cpp
  job_log.cpp job_features.cpp job_training.cpp job_forecast.cpp
)
fascicle_may_use(fascicle-studies analysis formats studies)
target_link_libraries(fascicle-studies PUBLIC fascicle)
