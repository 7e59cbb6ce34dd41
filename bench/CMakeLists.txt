find_package(benchmark REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(FANN_LIBRARY floatfann)
find_library(FUZZYLITE_LIBRARY fuzzylite)

add_executable(fascicle-bench
  convolutions.cpp data_sets.cpp engine.cpp faults.cpp fuzzy.cpp growth.cpp jobs.cpp main.cpp midsize.cpp replay.cpp
  searches.cpp episodes.cpp sweeps.cpp timing.cpp workloads.cpp ranks.cpp)
fascicle_may_use(fascicle-bench analysis bench engine formats gpu studies)
target_link_libraries(fascicle-bench PRIVATE fascicle-studies benchmark::benchmark nlohmann_json::nlohmann_json)

if(FANN_LIBRARY)
  target_sources(fascicle-bench PRIVATE fann.cpp)
  target_compile_definitions(fascicle-bench PRIVATE FASCICLE_BENCH_FANN)
  target_link_libraries(fascicle-bench PRIVATE ${FANN_LIBRARY})
endif()

if(FUZZYLITE_LIBRARY)
  target_sources(fascicle-bench PRIVATE fuzzylite.cpp)
  target_compile_definitions(fascicle-bench PRIVATE FASCICLE_BENCH_FUZZYLITE)
  target_link_libraries(fascicle-bench PRIVATE ${FUZZYLITE_LIBRARY})
endif()
