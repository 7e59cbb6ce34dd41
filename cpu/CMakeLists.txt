find_package(hwy CONFIG REQUIRED)
fascicle_part(cpu SOURCES backend.cpp kernels.cpp memory.cpp USES engine LINKS hwy::hwy OpenMP::OpenMP_CXX)
# The formulas write a * b + c, and mean one instruction.
target_compile_options(fascicle_cpu PRIVATE -ffp-contract=fast)
