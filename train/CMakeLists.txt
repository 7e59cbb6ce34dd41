fascicle_part(train
  SOURCES best_candidate.cpp data_checks.cpp evaluator.cpp neighbours.cpp options.cpp pretrain.cpp data_dependent_init.cpp unsupervised.cpp
  trainer_specs.cpp
          search.cpp swarms.cpp trainer.cpp program_builder.cpp
          meter.cpp row_choice.cpp row_feed.cpp
  USES engine
  LINKS OpenMP::OpenMP_CXX)
