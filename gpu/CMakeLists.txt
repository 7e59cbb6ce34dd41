set(formulas engine/formulas)
set(kernels gpu/kernels)
set(common
  ${kernels}/dialect.h ${formulas}/activation_list.h ${formulas}/steps.h ${formulas}/rule_list.h ${formulas}/indexing.h
  ${formulas}/random.h ${kernels}/arguments.h ${kernels}/column.h ${formulas}/activations.h ${formulas}/neurons.h
  ${formulas}/links.h ${formulas}/pools.h
  ${formulas}/rules.h ${kernels}/worker.h ${kernels}/moves.h ${kernels}/folds.h ${kernels}/outer.h ${kernels}/maps.h
  ${kernels}/crew.h)
set(builtin ${kernels}/groups.h ${kernels}/between.h ${kernels}/quads.h ${kernels}/panels.h ${kernels}/sheets.h ${kernels}/mixed.h)
set(fused ${kernels}/fused.h)

set(script ${PROJECT_SOURCE_DIR}/cmake/join_kernels.cmake)
set(inputs ${common} ${builtin} ${fused})
list(TRANSFORM inputs PREPEND ${PROJECT_SOURCE_DIR}/)
list(JOIN common , common)
list(JOIN builtin , builtin)
add_custom_command(OUTPUT kernel_text.cpp builtin_kernels.h
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}
          -Dcommon=${common} -Dbuiltin=${builtin} -Dfused=${fused} -P ${script}
  DEPENDS ${inputs} ${script})

fascicle_part(gpu
  SOURCES backend.cpp fused.cpp generator.cpp groups.cpp kernel_cache.cpp launches.cpp mixed.cpp outer_plan.cpp ${CMAKE_CURRENT_BINARY_DIR}/kernel_text.cpp
  USES engine
  LINKS ${CMAKE_DL_LIBS})
