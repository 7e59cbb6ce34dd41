find_package(Eigen3 3.4 REQUIRED NO_MODULE)
fascicle_part(train
  SOURCES data_checks.cpp data_dependent_init.cpp evaluator.cpp meter.cpp neighbours.cpp options.cpp pretrain.cpp
    program_builder.cpp row_choice.cpp row_feed.cpp swarms.cpp trainer.cpp trainer_specs.cpp unsupervised.cpp
    search/best_candidate.cpp search/cma.cpp search/device_strategy.cpp search/evolution.cpp search/fitness_pass.cpp
    search/genetic.cpp search/host_strategy.cpp search/search.cpp
  USES engine topologies
  LINKS OpenMP::OpenMP_CXX)
# Eigen is only headers, so users of the library do not need it. Its own threads would make a product's bits depend on
# their number.
target_link_libraries(fascicle_train PRIVATE Eigen3::Eigen)
set_source_files_properties(search/cma.cpp PROPERTIES COMPILE_DEFINITIONS EIGEN_DONT_PARALLELIZE)
