set(script ${PROJECT_SOURCE_DIR}/cmake/join_kernels.cmake)
set(kernel_text ${CMAKE_CURRENT_BINARY_DIR}/kernel_text.cpp)
add_custom_command(OUTPUT ${kernel_text}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${kernel_text} -P ${script}
  DEPENDS ${script}
  DEPFILE ${kernel_text}.d
  VERBATIM)

fascicle_part(gpu
  SOURCES backend.cpp fused.cpp generator.cpp groups.cpp kernel_cache.cpp launches.cpp mixed.cpp outer_plan.cpp placement.cpp
          ${kernel_text}
  USES engine
  LINKS ${CMAKE_DL_LIBS})
