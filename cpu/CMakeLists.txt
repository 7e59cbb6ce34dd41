find_package(hwy CONFIG REQUIRED)
fascicle_part(cpu SOURCES backend.cpp kernels.cpp memory.cpp placement.cpp USES engine LINKS hwy::hwy OpenMP::OpenMP_CXX)
# Highway includes this file in itself.
set_source_files_properties(kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The formulas write a * b + c, and mean one instruction.
target_compile_options(fascicle_cpu PRIVATE -ffp-contract=fast)
