find_package(hwy CONFIG REQUIRED)
set(simd_sources activations.cpp gemm.cpp kernels.cpp optimizer.cpp pass_instances.cpp pass_instances_x4.cpp
  pass_neurons.cpp pass_samples.cpp pass_samples_x2.cpp pass_samples_x4.cpp pointwise.cpp)
fascicle_part(cpu SOURCES backend.cpp memory.cpp placement.cpp selection.cpp ${simd_sources} USES engine LINKS hwy::hwy
  OpenMP::OpenMP_CXX)
# Newer versions of Highway have a NEON target that does not need AES, which we never use and some processors lack.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES hwy::hwy)
check_cxx_symbol_exists(HWY_NEON_WITHOUT_AES hwy/detect_targets.h FASCICLE_HWY_HAS_PLAIN_NEON)
if(FASCICLE_HWY_HAS_PLAIN_NEON)
  target_compile_definitions(fascicle_cpu PRIVATE FASCICLE_HWY_HAS_PLAIN_NEON)
endif()
# Highway includes each of these files in itself, once for each target.
set_source_files_properties(${simd_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The formulas write a * b + c, and mean one instruction.
target_compile_options(fascicle_cpu PRIVATE -ffp-contract=fast)
