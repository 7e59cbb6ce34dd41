# cmake -DROOT=... -DOUTPUT=FOLDER -Dcommon=FILES -Dbuiltin=FILES -Dfused=FILES -P join_kernels.cmake
# Writes kernel_text.cpp, which holds each list's files as one string, and builtin_kernels.h, for nvcc to compile.
set(source "#include \"gpu/backend.hpp\"\n")
foreach(part common builtin fused)
  string(REPLACE "," ";" files "${${part}}")
  set(${part}_text "")
  foreach(file ${files})
    file(READ ${ROOT}/${file} text)
    string(APPEND ${part}_text "#line 1 \"${file}\"\n${text}")
  endforeach()
  string(APPEND source "const char* const fascicle::gpu::${part}_text = R\"kernel(${${part}_text})kernel\";\n")
endforeach()
file(WRITE ${OUTPUT}/kernel_text.cpp "${source}")
file(WRITE ${OUTPUT}/builtin_kernels.h "${common_text}${builtin_text}")
