fascicle_part(devices SOURCES array.cpp batches.cpp devices.cpp USES engine cpu cuda opencl)
target_compile_definitions(fascicle_devices PRIVATE
  $<$<TARGET_EXISTS:fascicle_cuda>:FASCICLE_HAS_CUDA> $<$<TARGET_EXISTS:fascicle_opencl>:FASCICLE_HAS_OPENCL>)
