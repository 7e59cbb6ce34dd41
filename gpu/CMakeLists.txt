set(script ${PROJECT_SOURCE_DIR}/cmake/join_kernels.cmake)
set(kernel_text ${CMAKE_CURRENT_BINARY_DIR}/kernel_text.cpp)
add_custom_command(OUTPUT ${kernel_text}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${kernel_text} -P ${script}
  DEPENDS ${script}
  DEPFILE ${kernel_text}.d
  VERBATIM)

fascicle_part(gpu
  SOURCES
    ${kernel_text} backend.cpp cost_model.cpp dynamic_library.cpp kernel_cache.cpp mixed_batch.cpp placement.cpp
    selection.cpp
    fused/generator.cpp fused/launch.cpp fused/layers_generator.cpp fused/step_writer.cpp fused/tiled_kernel.cpp
    unfused/blas_products.cpp unfused/block_tiles.cpp unfused/direct_convolution.cpp unfused/fused_layers.cpp
    unfused/kernel_selector.cpp unfused/product_shapes.cpp unfused/slot_ranges.cpp unfused/step_loop.cpp
    unfused/step_fusions.cpp unfused/weight_grad_plan.cpp
  USES engine
  LINKS ${CMAKE_DL_LIBS})
