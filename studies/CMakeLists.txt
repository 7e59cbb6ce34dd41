# Whole experiments, written on the public API alone.
add_library(fascicle-studies STATIC
  digit_set.cpp digits.cpp
  faults.cpp fault_sites.cpp fault_tail.cpp
  job_log.cpp job_features.cpp job_course.cpp job_forecast.cpp
)
fascicle_may_use(fascicle-studies studies)
target_link_libraries(fascicle-studies PUBLIC fascicle)
