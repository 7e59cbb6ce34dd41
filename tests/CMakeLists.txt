find_package(GTest REQUIRED)
include(GoogleTest)

# What more than one test program needs.
add_library(fascicle-test-support STATIC
  support/compare.cpp support/paths.cpp support/random_formulas.cpp support/random_graphs.cpp support/random_maps.cpp
  formats/scratch.cpp)
fascicle_may_use(fascicle-test-support engine devices formats tests)
target_link_libraries(fascicle-test-support PUBLIC fascicle GTest::gmock)

add_executable(fascicle-tests
  support/rules.cpp support/trial.cpp link_kinds_test.cpp kernels_test.cpp reference_gradient_test.cpp
  support/hand_edits.cpp campaign_test.cpp faults_test.cpp
  conformance_test.cpp edges_test.cpp errors_test.cpp extremes_test.cpp instances_test.cpp learning_test.cpp
  philox_test.cpp placement_test.cpp plan_test.cpp reference_test.cpp rules_test.cpp state_test.cpp swarm_test.cpp
  topologies_test.cpp
  selection_test.cpp support/swarm_checks.cpp
  training_data_test.cpp row_lists_test.cpp schedules_test.cpp
  trainer_test.cpp unsupervised_test.cpp backward_test.cpp mixed_test.cpp parts_test.cpp search_test.cpp
  concurrency_test.cpp float_limits_test.cpp cpu_gemm_test.cpp
  support/gpu_jobs.cpp smaller_gpus_test.cpp tiles_test.cpp fused_layers_test.cpp direct_convolution_test.cpp
  dropout_test.cpp expression_test.cpp formulas_test.cpp
  predict_test.cpp rollout_test.cpp evolution_test.cpp input_noise_test.cpp)
fascicle_may_use(fascicle-tests analysis engine cpu cuda gpu devices formats studies train tests)
target_compile_definitions(fascicle-tests PRIVATE $<$<TARGET_EXISTS:fascicle_cuda>:FASCICLE_HAS_CUDA>)
target_link_libraries(fascicle-tests PRIVATE fascicle-test-support fascicle-studies GTest::gtest_main)
# Each process must load the OpenCL driver and build the built-in kernels, which takes longer than most cases do. So the
# cases run in a few shards. With a prime count, no shard gets all the cases of one slow device.
set(shards 17)
math(EXPR last_shard "${shards} - 1")
foreach(shard RANGE ${last_shard})
  add_test(NAME Engine.Shard${shard} COMMAND fascicle-tests)
  set_tests_properties(Engine.Shard${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${shard}")
endforeach()

# The samples are compiled in, so that the program runs wherever it is copied.
file(GLOB samples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/samples/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${samples})
foreach(sample ${samples})
  cmake_path(GET sample FILENAME name)
  file(READ ${sample} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${bytes})
  string(APPEND table "{\"${name}\", \"${bytes}\"sv},\n")
endforeach()
file(CONFIGURE OUTPUT samples.inc CONTENT "${table}")
add_library(fascicle-samples OBJECT support/samples.cpp)
fascicle_may_use(fascicle-samples tests)
target_include_directories(fascicle-samples PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_subdirectory(formats)
add_subdirectory(cli)

# Optimising the tests takes longer than it saves.
foreach(program fascicle-test-support fascicle-tests fascicle-format-tests fascicle-cli-tests)
  target_compile_options(${program} PRIVATE -O0)
endforeach()
