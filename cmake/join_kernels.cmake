# cmake -DROOT=SOURCE_FOLDER -DOUTPUT=FILE.cpp -P join_kernels.cmake
# Writes the kernels' source as a few strings, for NVRTC and OpenCL to compile at run time, and FILE.cpp.d for the build.
cmake_minimum_required(VERSION 3.25)

# These only stand in for other text in an editor.
set(joined engine/formulas/dialect.h gpu/kernels/generated.h)

# Appends to `text` the files that `file` includes and then `file` itself, but none that is in `joined` already.
# An #include counts whatever #if it is under.
function(join file)
  if(file IN_LIST joined)
    return()
  endif()
  list(APPEND joined ${file})
  file(READ ${ROOT}/${file} own)
  set(directive "#include \"([^\"]+)\"")
  string(REGEX MATCHALL "${directive}" includes "${own}")
  list(TRANSFORM includes REPLACE "${directive}" "\\1")
  foreach(included IN LISTS includes)
    join(${included})
  endforeach()
  string(REGEX REPLACE "${directive}" "" own "${own}")
  set(text "${text}#line 1 \"${file}\"\n${own}" PARENT_SCOPE)
  set(joined ${joined} PARENT_SCOPE)
endfunction()

set(source "#include \"gpu/backend.hpp\"\n")
foreach(part common gemm_kernels builtin convolution fused fused_layers)
  set(text "")
  join(gpu/kernels/${part}.h)
  string(APPEND source "const char* const fascicle::gpu::${part}_text = R\"kernel(${text})kernel\";\n")
endforeach()
file(WRITE ${OUTPUT} "${source}")

list(TRANSFORM joined PREPEND ${ROOT}/)
list(PREPEND joined ${OUTPUT}:)
list(TRANSFORM joined REPLACE " " "\\\\ ")
list(JOIN joined " " dependencies)
file(WRITE ${OUTPUT}.d "${dependencies}\n")
