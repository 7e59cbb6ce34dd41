# The readers need no device, so this leaves out the back ends, which take longest to compile.
add_executable(fascicle-fuzz fuzz.cpp options.cpp ../../cli/arguments.cpp ../../cli/mpi/launcher.cpp
  ../../cli/option_values.cpp ../../devices/array.cpp ../../devices/batches.cpp)
fascicle_may_use(fascicle-fuzz cli devices engine formats tests)
target_link_libraries(fascicle-fuzz PRIVATE fascicle_engine fascicle_topologies fascicle_formats fascicle_onnx
  fascicle_train)
target_link_options(fascicle-fuzz PRIVATE -fsanitize=fuzzer)
