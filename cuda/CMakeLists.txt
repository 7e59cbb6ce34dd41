if(NOT FASCICLE_HAS_CUDA)
  return()
endif()

# NVRTC and cuBLAS are opened at run time, so only the static runtime is linked.
fascicle_part(cuda
  SOURCES backend.cpp blas.cpp nvrtc_compiler.cpp graph_replay.cpp streams.cpp support.cpp
          builtin_kernels.cu ranking.cu rotate.cu
  USES engine gpu
  LINKS CUDA::cudart_static)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
target_compile_definitions(fascicle_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:FASCICLE_CUDA_ARCHITECTURES=\"${architectures}\">")
set_source_files_properties(builtin_kernels.cu PROPERTIES COMPILE_OPTIONS "--ftz=true;--prec-div=false;--prec-sqrt=false")
